"""Put together what runs have to work with."""

from typing import TYPE_CHECKING

from org_agent.think.cascade import Cascade
from org_agent.think.run import Means

if TYPE_CHECKING:
    from org_agent.loop import Kernel


def gather_means(kernel: "Kernel", *, attended: bool) -> Means:
    env = kernel.config.env
    cascade = Cascade(
        env,
        kernel.library.connectors,
        record=lambda call: None,
        spent_today=lambda: 0,
        notify=lambda text: kernel.editor.notify(text, problem=True),
        secret=lambda host: None,
    )
    return Means(kernel.sandbox, kernel.services, cascade, env, kernel.send, kernel.tools)
