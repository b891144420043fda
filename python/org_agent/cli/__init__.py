"""The command line. Exit 0 is done, 1 refused or failed, 2 wrong usage, 3 waiting for approval."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from org_agent import __version__
from org_agent.core.shell import DONE, FAILED, Refusal

# Without --dir, these take the Org directory that Emacs last had, even if there is a ~/org.
_FOLLOW_EMACS = ("call", "mcp", "review")


class _PrintElisp(argparse.Action):
    """The option --elisp, which prints the folder of the Lisp files."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from org_agent.core.config import shipped

        print(shipped("elisp"))
        parser.exit()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from 1 up')
    return int(text)


class _TooEarly(argparse.Action):
    """An option that belongs after the command, and says so."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        option = self.option_strings[0]
        parser.error(f"{option} goes after the command, as in: org-agent index {option} …")


def parser() -> argparse.ArgumentParser:
    """Return the parser of the command line.

    Each command's `run` is module:function, so that only what it needs is imported.
    """
    top = argparse.ArgumentParser("org-agent", description="An assistant in your Org files.")
    top.add_argument("--version", action="version", version=f"org-agent {__version__}")
    top.add_argument(
        "--elisp", action=_PrintElisp, nargs=0, help="print the folder for Emacs's load-path"
    )
    for option in ("--dir", "--init"):
        top.add_argument(
            option, action=_TooEarly, help=argparse.SUPPRESS, default=argparse.SUPPRESS
        )
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    tree = argparse.ArgumentParser(add_help=False)
    tree.set_defaults(follows_emacs=False)
    tree.add_argument("--dir", type=Path, help="the Org directory")
    tree.add_argument("--init", type=Path, metavar="FILE", help="elisp with your Org settings")

    def command(name: str, run: str, summary: str, *, yes: bool = False) -> argparse.ArgumentParser:
        follows = name in _FOLLOW_EMACS
        default = "Emacs's, else ~/org" if follows else "~/org or, if there is none, Emacs's"
        sub = commands.add_parser(
            name,
            parents=[tree],
            help=summary,
            description=summary,
            epilog=f"Without --dir, the Org directory is {default}.",
        )
        sub.set_defaults(run=run, follows_emacs=follows)
        if yes:
            sub.add_argument("--yes", action="store_true", help="approve what would ask")
        return sub

    capture = command(
        "capture", "commands:capture", "add a note to inbox.org and file it", yes=True
    )
    capture.add_argument("text", metavar="TEXT", nargs="+")
    apply = command("apply", "commands:apply", "decide and apply a plan file", yes=True)
    apply.add_argument("plan", metavar="PLAN", help="a JSON file, or - for standard input")
    undo = command("undo", "commands:undo", "take back the last plan")
    undo.add_argument("--caller", metavar="NAME", help="the last of this outside caller's")
    review = command(
        "review", "commands:review", "list, show, accept or reject proposals", yes=True
    )
    review.add_argument("ids", metavar="ID", nargs="*", help="(default: list all that wait)")
    answers = review.add_mutually_exclusive_group()
    for answer in ("accept", "reject"):
        answers.add_argument(
            f"--{answer}", dest="answer", action="store_const", const=answer, help=f"{answer} them"
        )
    review.add_argument("--reason", metavar="TEXT", default="", help="why you reject them")
    index = command("index", "index:index", "update the outline and the word index")
    index.add_argument("--json", action="store_true", help="print each heading as a line of JSON")
    search = command("search", "commands:search", "list the entries that fit some words")
    search.add_argument("words", metavar="WORDS", nargs="+")
    search.add_argument("--limit", type=_positive, default=20, help="how many (default: 20)")
    suggest = command("suggest", "commands:suggest", "say where each line of input would be filed")
    suggest.add_argument("--json", action="store_true", help="read and print lines of JSON")
    ask = command("ask", "commands:ask", "answer a question from your notes")
    ask.add_argument("question", metavar="QUESTION", nargs="+")
    do = command("do", "commands:do", "have a model carry out an instruction", yes=True)
    do.add_argument("text", metavar="TEXT", nargs="+")
    call = command("call", "commands:call", "run one tool, and print its result as JSON")
    call.add_argument("tool", metavar="TOOL", help="such as overview, which explains the syntax")
    call.add_argument("json", metavar="JSON", nargs="?", help="its fields, or - for standard input")
    call.add_argument("--caller", metavar="NAME", help="a label for the review and the journal")
    mcp = command("mcp", "commands:mcp", "serve the tools over MCP, on standard input and output")
    mcp.add_argument(
        "--caller", metavar="NAME", default="mcp", help="its name in the policy (default: mcp)"
    )
    mcp.add_argument(
        "--may", metavar="EDIT", nargs="*", help="the edits that it may propose (default: all)"
    )
    command("tick", "tick:tick", "run the routines that are due, once", yes=True)
    doctor = command("doctor", "doctor:doctor", "examine the set-up, and say how to mend it")
    doctor.add_argument("--call", action="store_true", help="send each provider a test message")
    skills = commands.add_parser("skills", help="work with skills")
    actions = skills.add_subparsers(required=True, metavar="ACTION")
    check = actions.add_parser("check", parents=[tree], help="load skills and run their tests")
    check.add_argument("files", metavar="FILE", nargs="*", type=Path, help="(default: all)")
    check.set_defaults(run="skills:check")
    serve = commands.add_parser(
        "serve", parents=[tree], help="run the kernel for Emacs to attach to"
    )
    serve.set_defaults(run="serve:serve")
    serve.add_argument(
        "--listen", metavar="HOST:PORT", default="127.0.0.1:7411", help="(default: %(default)s)"
    )
    # How Emacs starts a kernel of its own: on a Unix socket, until standard input closes.
    serve.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    return top


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    top = parser()
    options, rest = top.parse_known_args(arguments)
    # argparse gives up on an optional argument once a flag has come before it.
    if "tool" in options and options.json is None and rest and not rest[0].startswith("--"):
        options.json = rest.pop(0)
    if "answer" in options and options.answer and not options.ids:
        top.error(f"--{options.answer} needs the ID of a proposal; org-agent review lists them")
    if rest:
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    return options


def _use_utf_8() -> None:
    """Print UTF-8 in any locale, and in an ASCII one read arguments and file names as UTF-8 too."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # Python fixes that encoding as it starts, so it has to start again.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else this process's own, and return its exit status."""
    if arguments is None:
        _use_utf_8()
        # The arrays are small, and numpy's other threads would spin on the cores that Emacs needs.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    options = _parse(arguments)
    logging.basicConfig(format="org-agent: %(message)s", level=logging.WARNING)
    from org_agent.core.config import ConfigError
    from org_agent.core.editor import EditorError

    module, function = options.run.split(":")
    try:
        status: int = getattr(import_module(f"{__name__}.{module}"), function)(options)
        sys.stdout.flush()
    except (Refusal, ConfigError, EditorError) as error:
        print(f"org-agent: {error}", file=sys.stderr)
        return FAILED
    except BrokenPipeError:
        # The reader has had enough, as with `| head`. Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
    except KeyboardInterrupt:
        return 130
    return status
