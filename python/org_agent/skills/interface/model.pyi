from typing import Any

class Shown:
    """Entries as a model is to see them. Pass it as data to `model.ask`."""

class Model:
    """Whichever model answers. A heading needs a prompt block, or :MAY: converse, to have one."""

    available: bool
    """Whether a model may be asked in this run. One may still fail to answer."""
    failure: str
    """Why there is no model, or why the last question got no reply; else empty."""
    cut: bool
    """Whether the data of the last question had to be shortened to fit the window."""
    window: int
    """How many tokens the model takes in a conversation."""

    def ask(self, prompt: str, shape: dict[str, Any], /, **data: Any) -> Any:
        """Put the prompt block of that name to a model, and give its reply, or None.

        The data goes apart from the prompt, as JSON. An entry in it is shown by a handle and
        its path. To fit the window, long texts and lists lose their ends: put the best first.
        What SOUL.org has to say is added.

        The shape is a dict of shapes. With "?" at the end of its key, a field that the reply
        lacks is None. A shape is one of:
        - "text", "number" or "flag";
        - a tuple of choices, a list of one shape, or a dict of shapes;
        - "entry": an entry that the model was shown, or None;
        - "date": the model gives words, and you get a plan's date, or None;
        - "prose": a list of texts and entries, where the model cited one like [e1];
        - "edits": a list of the edits in this heading's :MAY:, ready for `proposal`.
        """

    def ask_with_tools(
        self, prompt: str, shape: dict[str, Any], tools: list[str], steps: int, /, **data: Any
    ) -> Any:
        """As `ask`, but the model may first call these tools, which must be ones that only read.

        It takes at most `steps` requests, which is up to 12, with six calls in each. An "entry"
        in the reply may also be one that a tool gave. The tools show private entries only if
        the run is private already.
        """

    def converse(
        self,
        prompt: str,
        text: str,
        tools: list[str],
        /,
        *,
        steps: int = 20,
        tokens: int = 200_000,
        seconds: float = 600,
        look_in_private: bool = False,
        **data: Any,
    ) -> None:
        """Have the model answer the user's text, with these tools, once this run has ended.

        It takes :MAY: converse, and the signal question, instruction or routine. The model may
        propose the edits in :MAY:, and its plans always ask. The data goes with the text, and an
        entry in it is shown with its ref. Follow-ups keep the first turn's prompt and tools.
        With `look_in_private`, the tools show private entries if no remote provider could be asked.
        """

    def full(self, entry: Entry) -> Shown:
        """The entry with its dates, properties and text, and what is below it in brief."""

    def brief(self, entry: Entry) -> Shown:
        """The entry in one line: keyword, title, dates, place and first words."""

    def context(self, entries: list[Entry], about: str = "") -> Shown:
        """These entries in full, their ancestors and related entries in brief, and an outline.

        `about` is more words to find related entries by. The size does not grow with the tree.
        Private entries are added only if the run has read private text already.
        """

    def accepts(self, text: str) -> bool:
        """On `syntax-error`: whether the text would do in place of the reply."""

    def again(self, prompt: str) -> str | None:
        """On `syntax-error`: put the first question again, and give the raw reply, or None.

        The model is also shown its last reply, what was wrong with it, and this prompt.
        """

model: Model
