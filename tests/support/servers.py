"""A scripted model server on loopback that speaks all three wire formats.

    with ModelServer("first reply", Fail("overload"), lambda sent: sent.prompt.upper()) as server:
        run_something(env=server.env("anthropic"))
        assert "a private word" not in server.raw

Each request for a completion takes the next item of the script: a text, a dict or list (sent
as JSON text), a `Fail`, a `Raw` response, or a function from the `Sent` request to any of those.
When the script has run out `default` answers; it starts as an HTTP 400 that says so.
"""

import json
import select
import socket
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 120, 30
_FORMATS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
}

# name: (status, type, code, message) in OpenAI's dialect, (status, type, message) in Anthropic's.
_ERRORS = {
    "bad_key": (
        (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided: {key}"),
        (401, "authentication_error", "invalid x-api-key {key}"),
    ),
    "quota": (
        (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
        (400, "invalid_request_error", "Your credit balance is too low to access the API."),
    ),
    "rate_limit": (
        (429, "tokens", "rate_limit_exceeded", "Rate limit reached. Add billing to raise it."),
        (429, "rate_limit_error", "This request would exceed your rate limit."),
    ),
    "overload": (
        (503, "server_error", None, "The engine is currently overloaded."),
        (529, "overloaded_error", "Overloaded"),
    ),
    "too_long": (
        (400, "invalid_request_error", "context_length_exceeded", "Your input is too large."),
        (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
    ),
    "unknown_model": (
        (404, "invalid_request_error", "model_not_found", "The model `{model}` does not exist."),
        (404, "not_found_error", "model: {model}"),
    ),
    "rejected": (
        (400, "invalid_request_error", None, "Cannot process {prompt} for {key}"),
        (400, "invalid_request_error", "Cannot process {prompt} for {key}"),
    ),
}
FAILURES = (*_ERRORS, "timeout", "nonsense", "truncated", "refusal", "empty")


@dataclass(frozen=True)
class Fail:
    """A failure, by the kind that the cascade should call it; or "trickle" or "hang_up".

    "timeout" never answers, and "trickle" never finishes. `text` is what a truncated reply had.
    """

    name: str
    retry_after: object = None
    text: str = '{"why": "cut short", "edits": []}'

    def __post_init__(self):
        assert self.name in (*FAILURES, "trickle", "hang_up"), self.name


@dataclass(frozen=True)
class Raw:
    """An exact HTTP response. A body that is not bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Sent:
    """A request as it arrived; its properties read the same in every wire format."""

    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def format(self):
        return _FORMATS.get(self.path.partition("?")[0])

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def model(self):
        return self.json["model"]

    @property
    def system(self):
        turns = (turn["content"] for turn in self._turns if turn["role"] == "system")
        return self.json.get("instructions") or self.json.get("system") or next(turns, "")

    @property
    def messages(self):
        """(role, text) for each turn after the system text."""
        return [(turn["role"], turn["content"]) for turn in self._turns if turn["role"] != "system"]

    @property
    def prompt(self):
        """All the text that the model would read."""
        return "\n".join([self.system, *(text for _, text in self.messages)])

    @property
    def schema(self):
        body = self.json
        shape = (body.get("text") or body.get("output_config") or {}).get("format")
        return (shape or body.get("response_format", {}).get("json_schema", {})).get("schema")

    @property
    def _turns(self):
        return self.json.get("messages") or self.json.get("input") or []


class ModelServer:
    """`requests` has the requests for completions; `everything` has all others too."""

    def __init__(self, *script, default=None, models=("scripted",)):
        self.script = deque(script)
        unscripted = Raw({"error": {"message": "the script has run out"}}, 400)
        self.default = unscripted if default is None else default
        self.models = list(models)
        self.everything = []
        self.arrived = threading.Event()
        self.abandoned = threading.Event()  # A client hung up on "timeout" or "trickle".
        self._closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def queue(self, *script):
        self.script.extend(script)

    def env(self, provider="local"):
        return provider_env(provider, self.url)

    @property
    def requests(self):
        return [sent for sent in self.everything if sent.format]

    @property
    def raw(self):
        """All that arrived, headers included, with JSON's escapes undone: for canary tests."""
        return "\n".join(
            f"{sent.path} {sent.headers} {json.dumps(sent.json, ensure_ascii=False)}"
            if sent.body
            else f"{sent.path} {sent.headers}"
            for sent in self.everything
        )

    def _next(self, sent):
        try:
            item = self.script.popleft()
        except IndexError:
            item = self.default
        return item(sent) if callable(item) else item


def provider_env(provider, url):
    """Settings that make `provider` the whole cascade, at `url`. Any other name speaks chat."""
    prefix, key = provider.upper(), f"sk-{provider}-0123456789abcdef"
    settings = {
        "local": {"ORG_AGENT_LOCAL_URL": f"{url}/v1", "ORG_AGENT_LOCAL_MODEL": "scripted"},
        "openai": {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": key},
        "anthropic": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key},
    }
    other = {
        f"ORG_AGENT_{prefix}_URL": f"{url}/v1",
        f"ORG_AGENT_{prefix}_MODEL": "scripted",
        f"ORG_AGENT_{prefix}_KEY": key,
    }
    return {"ORG_AGENT_PROVIDERS": provider} | settings.get(provider, other)


def in_order(*envs):
    """The settings of several providers, as one cascade."""
    merged = {name: value for env in envs for name, value in env.items()}
    return merged | {"ORG_AGENT_PROVIDERS": ",".join(env["ORG_AGENT_PROVIDERS"] for env in envs)}


@contextmanager
def dead_url():
    """An address that refuses connections. The port is held, so nobody else can be there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


def completion(sent, text, ending="whole"):
    """The body of a 200 in the request's format; `ending` is whole, truncated or refusal."""
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    total = {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    refused, cut = ending == "refusal", ending == "truncated"
    if sent.format == "messages":
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": sent.model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "refusal" if refused else "max_tokens" if cut else "end_turn",
            "usage": usage,
        }
    if sent.format == "responses":
        status = "incomplete" if cut else "completed"
        said = {"type": "output_text", "text": text, "annotations": []}
        part = {"type": "refusal", "refusal": text} if refused else said
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": sent.model,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [
                {"type": "reasoning", "id": "rs_1", "summary": []},
                message | {"content": [part]},
            ],
            "usage": usage | total,
        }
    message = {"role": "assistant", "content": None, "refusal" if refused else "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": sent.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS} | total,
    }


def _response(sent, item):
    if isinstance(item, Raw):
        return item
    if not isinstance(item, Fail):
        return Raw(completion(sent, item if isinstance(item, str) else json.dumps(item)))
    if item.name == "nonsense":
        return Raw({"status": "ok", "service": "printer"})
    if item.name not in _ERRORS:
        text = {"truncated": item.text, "refusal": "I cannot help with that.", "empty": ""}
        return Raw(completion(sent, text[item.name], item.name))
    headers = {} if item.retry_after is None else {"Retry-After": str(item.retry_after)}
    status, kind, *code, message = _ERRORS[item.name][sent.format == "messages"]
    message = message.format(key=sent.key, model=sent.model, prompt=sent.prompt[-80:])
    error = {"type": kind, "message": message}
    body = {"error": error | {"code": code[0]}} if code else {"type": "error", "error": error}
    return Raw(body, status, headers)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = Sent(self.command, self.path, headers, body)
        owner.everything.append(sent)
        owner.arrived.set()
        if sent.path == "/v1/models":
            item = Raw({"object": "list", "data": [{"id": name} for name in owner.models]})
        else:
            item = owner._next(sent) if sent.format else Raw(b"404 page not found", 404)
        if isinstance(item, Fail) and item.name in ("timeout", "trickle"):
            self._stall(owner, trickle=item.name == "trickle")
        elif item != Fail("hang_up"):
            with suppress(ConnectionError):
                self._send(_response(sent, item))

    do_GET = do_CONNECT = do_POST

    def _send(self, raw):
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _stall(self, owner, *, trickle):
        with suppress(ConnectionError):
            if trickle:
                self.send_response(200)
                self.end_headers()
            while not select.select([self.connection], [], [], 0.02)[0]:
                if owner._closing.is_set():
                    return
                self.wfile.write(b" " if trickle else b"")
        owner.abandoned.set()

    def log_message(self, *_):
        pass
