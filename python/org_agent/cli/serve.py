"""`serve`: the kernel, on TCP for Emacs to attach to, or as a child of Emacs."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from org_agent.cli import Refusal
from org_agent.config import Config
from org_agent.link import methods
from org_agent.link.server import Server
from org_agent.link.session import Mirrors, Session
from org_agent.link.tcp import TcpServer, load_token

# A socket's path has room for about 100 bytes.
_LONGEST_FOLDER = 70
_FOREVER = 3600


def serve(options: Namespace) -> NoReturn:
    config = Config.load()
    methods.register()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if options.child:
            _serve_parent(config)
        else:
            _listen(config, options.listen)
    # Only Emacs writes, so nothing is lost by not waiting for threads that wait for a model.
    os._exit(0)


def _serve_parent(config: Config) -> None:
    """Listen on a private socket, for as long as standard input is open."""
    folders = [os.environ.get("XDG_RUNTIME_DIR", ""), tempfile.gettempdir(), "/tmp"]
    usable = (f for f in folders if len(os.fsencode(f)) < _LONGEST_FOLDER and os.access(f, os.W_OK))
    folder = Path(tempfile.mkdtemp(prefix="org-agent-", dir=next(usable, None)))
    try:
        server = Server(str(folder / "socket"), lambda peer: Session(config, peer))
        threading.Thread(target=server.serve_forever, args=(_FOREVER,), daemon=True).start()
        print(f"org-agent listens on {folder / 'socket'}", flush=True)
        while sys.stdin.buffer.read(4096):
            pass
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _listen(config: Config, address: str) -> None:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise Refusal(f'--listen: "{address}" is not like 127.0.0.1:7411')
    host, token = host.strip("[]") or "127.0.0.1", load_token(config)
    mirrors: Mirrors = {}
    try:
        server = TcpServer((host, int(port)), token, lambda peer: Session(config, peer, mirrors))
    except OSError as error:
        raise Refusal(f"cannot listen on {address}: {error.strerror}") from None
    where = "ORG_AGENT_TOKEN" if config.env.get("ORG_AGENT_TOKEN") else config.home / "token"
    print(
        f"org-agent listens on {host}:{server.server_address[1]}; its token is in {where}",
        flush=True,
    )
    server.serve_forever(_FOREVER)
