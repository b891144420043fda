"""A small real model on loopback, behind both the OpenAI and the Anthropic wire format.

The first use installs Ollama (unless it is on PATH), downloads 3.4 GB of weights and converts
them; later uses start in seconds. Everything lives in $XDG_CACHE_HOME/org-agent-live, and an
Ollama that the user already runs is neither contacted nor stopped.

    python -m bench.live.ollama     # install and build ahead of time
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

FAMILY = "smollm2"
SIZES = ("1.7b", "360m", "135m")
CONTEXT = 8192
START_SECONDS = 120
REPLY_SECONDS = 3600

MODELFILE = '''FROM .
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop "<|im_start|>"
PARAMETER stop "<|im_end|>"
PARAMETER temperature 0
'''


@dataclass(frozen=True)
class Ollama:
    url: str
    model: str

    def env(self, provider: str = "local") -> dict[str, str]:
        """Settings for `local` (Chat Completions), `openai` (Responses) or `anthropic`."""
        address = {
            "local": {"ORG_AGENT_LOCAL_URL": f"{self.url}/v1"},
            "openai": {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": "ollama-needs-none"},
            "anthropic": {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "ollama-needs-none"},
        }[provider]
        prefix = f"ORG_AGENT_{provider.upper()}"
        return address | {
            "ORG_AGENT_PROVIDERS": provider,
            f"{prefix}_MODEL": self.model,
            f"{prefix}_DEEP_MODEL": self.model,
            f"{prefix}_CONTEXT": str(CONTEXT),
            f"{prefix}_THINKING": "0",
            f"{prefix}_TIMEOUT": str(REPLY_SECONDS),
        }


@contextmanager
def serve(threads: int | None = None, size: str = SIZES[0]) -> Iterator[Ollama]:
    """Run a private Ollama that has the model, and stop it afterwards.

    On a busy machine one thread is faster than several, which spin while they wait for each other.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "org-agent-live"
    cache.mkdir(parents=True, exist_ok=True)
    program = _program(cache)
    address = f"127.0.0.1:{_free_port()}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    env |= {
        "HOME": str(cache),  # Ollama writes a key pair under ~/.ollama.
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
        "OLLAMA_HOST": address,
        "OLLAMA_LOAD_TIMEOUT": f"{REPLY_SECONDS}s",
        "OLLAMA_MODELS": str(cache / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    log = cache / "ollama.log"
    with log.open("w") as output:
        # A process group of its own, so that the model runners that it spawns end with it.
        server = subprocess.Popen(
            [program, "serve"], env=env, stdout=output, stderr=output, process_group=0
        )
    try:
        _await_start(server, f"http://{address}", log)
        model = f"{FAMILY}-{size}"
        if subprocess.run([program, "show", model], env=env, capture_output=True).returncode:
            _build(program, env, cache, size)
        yield Ollama(
            f"http://{address}", _narrow(program, env, model, threads) if threads else model
        )
    finally:
        _stop(server)


def _program(cache: Path) -> str:
    installed = cache / "env" / "bin" / "ollama"
    if found := shutil.which("ollama") or shutil.which(installed):
        return found
    if not shutil.which("micromamba"):
        raise RuntimeError("neither ollama nor micromamba is on PATH; install one of them")
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(cache / "env")]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *channel, "ollama=*=cpu*"], check=True)
    return str(installed)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _await_start(server: subprocess.Popen[bytes], url: str, log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(urllib.error.URLError, TimeoutError), direct.open(url, timeout=2):
            return
        time.sleep(0.2)
    raise RuntimeError(f"Ollama did not start; see {log}")


def _build(program: str, env: dict[str, str], cache: Path, size: str) -> None:
    from huggingface_hub import snapshot_download

    model, weights = f"{FAMILY}-{size}", f"HuggingFaceTB/SmolLM2-{size.upper()}-Instruct"
    print(f"Building {model} from {weights}, once; this takes minutes.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        wanted = ["config.json", "*token*.json", "generation_config.json", "model.safetensors"]
        snapshot_download(weights, local_dir=folder, allow_patterns=wanted)
        Path(folder, "Modelfile").write_text(MODELFILE)
        create = [program, "create", model, "--quantize", "q8_0"]
        built = subprocess.run(create, cwd=folder, env=env, capture_output=True, text=True)
    if built.returncode:
        raise RuntimeError(f"ollama create failed: {built.stderr[-500:]}")


def _narrow(program: str, env: dict[str, str], model: str, threads: int) -> str:
    """The name of a model with the same weights that uses only so many threads."""
    name = f"{model}-{threads}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread {threads}\n")
        create = [program, "create", name]
        subprocess.run(create, cwd=folder, env=env, capture_output=True, check=True)
    return name


def _stop(server: subprocess.Popen[bytes]) -> None:
    if server.poll() is not None:
        return
    os.killpg(server.pid, signal.SIGTERM)
    try:
        server.wait(15)
    except subprocess.TimeoutExpired:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


if __name__ == "__main__":
    with serve() as started:
        print(f"{started.model} is ready.")
