"""Put together what runs have to work with."""

from typing import TYPE_CHECKING

from org_agent.think.cascade import Cascade
from org_agent.think.consent import Consent
from org_agent.think.ledger import Ledger
from org_agent.think.run import Means

if TYPE_CHECKING:
    from org_agent.loop import Kernel


def gather_means(kernel: "Kernel", *, attended: bool) -> Means:
    env, editor, ledger = kernel.config.env, kernel.editor, Ledger(kernel.editor)
    cascade = Cascade(
        env,
        kernel.library.connectors,
        record=ledger.record,
        spent_today=ledger.spent_today,
        notify=lambda text: editor.notify(text, problem=True),
        secret=lambda host: editor.call("api-key", {"host": host}),
    )
    consent = Consent(
        cascade.providers,
        editor,
        kernel.config.home,
        lambda: kernel.store.settings,
        attended=attended,
    )
    return Means(kernel.sandbox, kernel.services, cascade, env, kernel.send, kernel.tools, consent)
