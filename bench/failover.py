"""What a dead first provider costs once it has been found out: python -m bench.failover

The second provider is a scripted server that answers at once, so no model's latency hides the
cascade's own. Cascades take turns request by request, and so share whatever load the machine has.
"""

import random
import statistics
import sys
import time

from tests.support.cascades import Rig
from tests.support.servers import Fail, ModelServer, dead_url, in_order, provider_env

REQUESTS = 300
LIMIT = 1.1
TIMEOUT = 1.0


def seconds(rig: Rig) -> float:
    started = time.perf_counter()
    reply = rig.ask()
    elapsed = time.perf_counter() - started
    if reply.provider != "local":
        raise RuntimeError(f"{reply.provider} answered, and should have been dead")
    return elapsed


def measure() -> dict[str, float]:
    """The median seconds of a request after the first, for each way of being dead."""
    with (
        ModelServer(default="fine") as alive,
        ModelServer(default=Fail("timeout")) as silent,
        ModelServer(default=Fail("overload")) as overloaded,
        dead_url() as refusing,
    ):
        dead = {"refusing": refusing, "silent": silent.url, "overloaded": overloaded.url}
        impatient = {"ORG_AGENT_OPENAI_TIMEOUT": str(TIMEOUT)}
        rigs = {"none": Rig(alive.env())} | {
            name: Rig(in_order(provider_env("openai", url) | impatient, alive.env()))
            for name, url in dead.items()
        }
        for rig in rigs.values():
            seconds(rig)
        times: dict[str, list[float]] = {name: [] for name in rigs}
        turns = random.Random(0)
        for _ in range(REQUESTS):
            for name in turns.sample(list(rigs), len(rigs)):
                times[name].append(seconds(rigs[name]))
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> int:
    medians = measure()
    peer = medians.pop("none")
    for name, median in medians.items():
        print(f"{name} first provider: {median * 1000:.2f} ms, {median / peer:.3f} times none")
    return int(max(medians.values()) > LIMIT * peer)


if __name__ == "__main__":
    sys.exit(main())
