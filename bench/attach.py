"""Attach Emacs to a kernel on loopback that has to be sent the corpus, and then attach again."""

import os
import re
import subprocess
import sys
import tempfile

from bench import report, soak, trees


def main() -> bool:
    with trees.copies(1) as tree, tempfile.TemporaryDirectory(prefix="org-agent-bench-") as home:
        env = {"ORG_AGENT_HOME": home, "XDG_CACHE_HOME": home, "ORG_AGENT_EMBEDDING_MODEL": "none"}
        serve = [sys.executable, "-m", "org_agent", "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, env=os.environ | env, stdout=subprocess.PIPE) as kernel:
            try:
                address = re.findall(r"[\d.]+:\d+", kernel.stdout.readline().decode())[0]
                told = {
                    "ADDRESS": address,
                    "TOKEN_FILE": f"{home}/token",
                    "KERNEL": f"{kernel.pid}",
                }
                record = soak.drive("soak-attach", tree, told)
            finally:
                kernel.terminate()
    first, again = (row for row in record if "headings" in row)
    report.header()
    for work, row in ("The first sending", first), ("A reconnect", again):
        for key, kind in ("wall", "wall"), ("emacs", "Emacs's CPU"), ("kernel", "kernel's CPU"):
            report.row(f"{work}, {row['headings']} headings, {kind}", report.seconds(row[key]))
    soak.show_pauses(record)
    return first["headings"] == again["headings"] > 0


if __name__ == "__main__":
    sys.exit(not main())
