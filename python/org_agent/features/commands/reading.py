"""The commands search and suggest, which change nothing."""

import json
from datetime import datetime
from typing import Any

from org_agent.core.shell import DONE, FAILED, Refusal, Shell
from org_agent.features.commands.output import report_failures
from org_agent.loop.kernel import Kernel
from org_agent.search.lookup import look_up
from org_agent.skills.signal import Signal

# How long a search embeds before it answers. The next one goes on from there.
EMBEDDING_SECONDS = 15


def search(kernel: Kernel, shell: Shell, words: str, limit: int) -> int:
    shell.tell_skipped(kernel.store.problems)
    kernel.services.words.update()
    if not kernel.services.catch_up(EMBEDDING_SECONDS):
        shell.warn("not all is embedded yet, so some is found by its words alone")
    for entry in look_up(kernel.services.meaning, words, limit).entries:
        shell.say(f"{entry.file}:{max(entry.line, 1)}: {entry.title}")
    return DONE


def suggest(kernel: Kernel, shell: Shell, text: str, now: str | None, as_json: bool) -> int:
    """Print where one capture would be filed, which was made at the time `now` on the wall."""
    kernel.services.start()
    kernel.services.ranker.wait()
    time = datetime.fromisoformat(now) if now else kernel.clock()
    chain = kernel.send(Signal("suggest", time, fields={"text": text}))
    chain.wait()
    if report_failures(shell, chain):
        return FAILED
    if not chain.answers:
        raise Refusal("no skill answers the signal suggest")
    answer = _suggestion(chain.answers[0])
    shell.say(json.dumps(answer) if as_json else _in_words(text, answer))
    return DONE


def _suggestion(answer: dict[str, Any]) -> dict[str, Any]:
    targets = [
        {
            "file": place["entry"]["file"],
            "line": place["entry"].get("line", 0),
            "olp": place["entry"].get("olp", []),
            "score": round(place["score"], 4),
        }
        for place in answer["places"]
    ]
    return {"targets": targets, **{k: answer[k] for k in ("confident", "scheduled", "deadline")}}


def _in_words(text: str, answer: dict[str, Any]) -> str:
    lines = [text.strip()]
    lines += [f"  {key}: {answer[key]}" for key in ("scheduled", "deadline") if answer[key]]
    if words := answer.get("not_understood"):
        lines.append(f"  not understood as a date: {words}")
    lines += [
        f"  {t['score']:4.0%}  {' › '.join([t['file'], *t['olp']])}" for t in answer["targets"]
    ]
    return "\n".join(lines)
