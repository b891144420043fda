"""`serve`: the kernel as a child of Emacs, for as long as its standard input is open."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from org_agent.config import Config
from org_agent.link import methods
from org_agent.link.server import Server
from org_agent.link.session import Session

# A socket's path has room for about 100 bytes.
_LONGEST_FOLDER = 70


def serve(_: Namespace) -> NoReturn:
    config = Config.load()
    methods.register()
    folders = [os.environ.get("XDG_RUNTIME_DIR", ""), tempfile.gettempdir(), "/tmp"]
    usable = (f for f in folders if len(os.fsencode(f)) < _LONGEST_FOLDER and os.access(f, os.W_OK))
    folder = Path(tempfile.mkdtemp(prefix="org-agent-", dir=next(usable, None)))
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        server = Server(str(folder / "socket"), lambda peer: Session(config, peer))
        threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
        print(f"org-agent listens on {folder / 'socket'}", flush=True)
        while sys.stdin.buffer.read(4096):
            pass
    except KeyboardInterrupt:
        pass
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    # Only Emacs writes, so nothing is lost by not waiting for threads that wait for a model.
    os._exit(0)
