"""Random Org files and settings.  With `odd`, also the texts that Org 9.5 reads differently."""

import random

KEYS = ["ID", "A", "SIZE", "ÜBER", "A:B", "CATEGORY"]
# Org shows a nil category as ???, and drops a nil that KEY+ adds to; the store keeps both.
NEVER_NIL = ["CATEGORY", "A"]
TAGS = ["work", "Work", "home", "@car", "a_b", "x#1", "50%", "café", "日本", "हिंदी", "ARCHIVE"]
STATES = ["TODO", "DONE", "NEXT", "WAIT", "KILL", "todo", "TODOS", "ÉTÉ"]
WORDS = ["Buy", "milk", "[1/2]", "[[https://e.org][a link]]", "a:b", "é", "🙂", "*bold*", "10"]
STAMPS = [
    "<2027-03-05 Fri>",
    "<2027-03-05>",
    "[2027-03-04 Thu 9:00]",
    "<2027-03-06 Sat 10:00-11:30 +1w -2d>",
    "<2027-03-05 Fri .+2d/4d>",
    "<2027-03-05 Fri>--<2027-03-07 Sun>",
    "<2027-02-30 Tue 24:00>",
]
ODD_STAMPS = [
    "<2027-03-05 Fri]",
    "<2027-03-05Fri>",
    "<%%(diary-float t 4 2)>",
    "<%%(x [1]) 10:00>",
    "<2027-03-05 Fri",
    "<2027-03-05 Fri>--[2027-03-07]",
    "<2027-03-05 Fri>-<2027-03-07 Sun>",
    "soon",
    "",
]
KEYWORDS = [
    "#+TODO: NEXT WAIT | KILL",
    "#+todo: TODO(t) WAIT(w@/!) | DONE(d!) KILL(k)",
    "  #+SEQ_TODO: ÉTÉ NEXT",
    "#+TYP_TODO: NEXT |",
    "#+FILETAGS: :home:top:",
    "#+filetags: one two:three",
    "#+STARTUP: odd",
    "#+STARTUP: indent ODDEVEN",
    "#+PROPERTY: A global",
    "#+PROPERTY: a+ more",
    "#+CATEGORY: errands",
    "#+SETUPFILE: setup.inc",
    '#+SETUPFILE: "sub/inner.inc"',
    "#+TITLE: Notes",
]
ODD_KEYWORDS = [
    "#+TODO:",
    "#+TODO:NEXT KILL",
    "#+TODO:a:b KILL",
    "#+TODO: | KILL",
    "x #+TODO: WAIT",
]
BLOCKS = [
    ("#+begin_src org", "#+end_src"),
    ("  #+BEGIN_EXAMPLE", "#+end_example  "),
    ("#+begin_quote", "#+END_QUOTE"),
    ("#+begin_verse", "#+end_verse"),
    ("#+begin_note x", "#+end_note"),
    ("#+begin_comment", "#+end_comment"),
    ("#+BEGIN: clocktable", "#+END:"),
    ("\\begin{align*}", "\\end{align*}"),
    (":LOGBOOK:", ":END:"),
]
SETTINGS = [
    '(org-todo-keywords (sequence "TODO(t)" "NEXT" "|" "DONE" "KILL(k@)") (type "WAIT" "ÉTÉ"))',
    "(org-odd-levels-only . t)",
    '(org-tags-exclude-from-inheritance "work" "top")',
    '(org-global-properties ("A" . "everywhere"))',
]
INHERITANCE = [
    ["(org-use-tag-inheritance)", '(org-use-tag-inheritance . "^[hw]")', "", ""],
    ['(org-use-property-inheritance "a")', "(org-use-property-inheritance . t)", ""],
]


class Writer(random.Random):
    def __init__(self, seed, odd):
        super().__init__(seed)
        self.odd = odd

    def pick(self, usual, odd=()):
        return self.choice(odd if odd and self.odd and self.random() < 0.3 else usual)

    def maybe(self, chance, text):
        return text if self.random() < chance else ""

    def some(self, items, most):
        return self.sample(items, self.randint(0, most))

    def settings(self):
        return " ".join([*self.some(SETTINGS, 2), *map(self.choice, INHERITANCE)])

    def tree(self, headings=25):
        return {
            "a.org": self.file(headings),
            "setup.inc": self.choice(KEYWORDS[:10]) + "\n#+SETUPFILE: sub/inner.inc\n",
            "sub/inner.inc": self.choice(KEYWORDS[:10]) + "\n#+SETUPFILE: ../setup.inc\n",
        }

    def file(self, headings):
        top = self.pick([""], ["\n", "# comment\n", "# comment\n\n", "#+TITLE: x\n"])
        top += self.maybe(0.4, self.drawer()) + self.body(0.5)
        # Org 9.5 inherits nothing from the file's drawer unless the first heading is at the top.
        top += "" if self.odd else "* First\n"
        text = top + "".join(self.entry() for _ in range(headings))
        return text.removesuffix(self.maybe(0.2, "\n"))

    def entry(self):
        parts = [self.maybe(0.4, self.planning()), self.maybe(0.4, self.drawer())]
        if self.odd and self.random() < 0.1:
            parts.append("\n")
            self.shuffle(parts)
        return self.heading() + "".join(parts) + self.body(0.08)

    def heading(self):
        def gap():
            return self.pick([" "], ["  ", "\t", " \t", "", "\xa0"])

        parts = [
            self.maybe(0.6, self.choice(STATES)),
            self.maybe(0.3, self.pick(["[#A]", "[#C]"], ["[#a]", "[#1]", "[#10]", "[#é]", "[#]"])),
            self.maybe(0.1, self.pick(["COMMENT"], ["COMMENTS", "comment"])),
            *self.sample(WORDS, self.pick([1, 2, 3], [0])),
            self.maybe(0.5, self.tags()),
        ]
        stars = "*" * self.choice([1, 1, 2, 2, 2, 3, 3, 4, 5, 7])
        text = "".join(part + gap() for part in parts if part)
        return f"{stars}{self.pick([' '], [' ', '  ', ' ', chr(9), ''])}{text}\n"

    def tags(self):
        odd = ["a-b", "", "🙂", "½", "a b", "e\u0301", "٣"]
        return ":" + "".join(self.pick(TAGS, odd) + ":" for _ in range(self.randint(1, 3)))

    def planning(self):
        usual = self.sample(["SCHEDULED:", "DEADLINE:", "CLOSED:"], self.randint(1, 3))
        words = [self.pick([word], ["SCHEDULED:", "deadline:", "SCHEDULE:"]) for word in usual]
        items = [
            word + self.pick([" "], ["", "\t "]) + self.pick(STAMPS, ODD_STAMPS) for word in words
        ]
        return self.pick(["", "  "], ["\t", "x "]) + " ".join(items) + "\n"

    def drawer(self):
        lines = [self.pick([":PROPERTIES:"], [":properties:", " :PROPERTIES: ", ":PROPERTIES: x"])]
        for key in self.some(KEYS, 3):
            key = self.pick([key], [key.lower(), "A", "A+", "a+", "A+", "A\xa0B"])
            value = self.pick(
                [" 1", " 2.5", "   two words ", " 0:30"], ["", " ", " nil", "\tx", " :y:"]
            )
            value = value.replace("nil", "none") if key.upper() in NEVER_NIL else value
            lines.append(
                self.pick([f":{key}:{value}"] * 9, [f" :{key}:{value}"] * 8 + ["", "text"])
            )
        lines.append(self.pick([":END:"], [":end:", "  :END:\t", ":END: x"]))
        return "\n".join(lines) + "\n"

    def body(self, chance, depth=0):
        lines = []
        for _ in range(self.randint(0, 3)):
            if self.random() < chance:
                lines.append(self.pick(KEYWORDS, ODD_KEYWORDS) + "\n")
            elif self.random() < 0.3 and depth < 2:
                opening, closing = self.choice(BLOCKS)
                closing = self.pick([closing], ["", self.choice(BLOCKS)[1]])
                lines.append(f"{opening}\n{self.body(0.3, depth + 1)}{closing}\n")
            else:
                lines.append(
                    self.choice(["Text.", "", "*bold* text", " * item", "- x", "**"]) + "\n"
                )
        return "".join(lines)
