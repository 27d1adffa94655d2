"""A made-up Python module, and what a coding agent's tools print about it."""

import random
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, count

_NOUNS = """value index name field node item path key shape axis header buffer schema record column token frame option
    limit offset result cache parser block label weight layer entry table segment format handler window filter range
    chunk margin prefix scale signal bucket cursor vector stream policy marker context matrix period region sample
    anchor border channel domain factor gradient interval kernel locale mask operand packet quota radius slot tensor
    unit version widget alias branch codec depth edge fragment group hook literal manifest origin pattern""".split()  # noqa: SIM905
_VERBS = """get build parse check merge load split resolve convert apply find format update clean wrap encode sort
    expand collect render copy compare flatten register scan align""".split()  # noqa: SIM905
# Some names are commoner than others.
_WEIGHTS = list(accumulate(1 / rank for rank in range(20, len(_NOUNS) + 20)))
_STATEMENTS = (
    "{a} = self._{verb}_{b}({c}, {b}={b})",
    "if {a} is None:\n    {a} = self.{b}_{c}",
    "for {a} in self.{b}s:\n    {c}s.append({verb}_{a}({a}))",
    'if not isinstance({a}, {B}):\n    raise TypeError("The {a} must be a {B}, not %r" % type({a}))',
    "# The {a} may have no {b} yet, so {verb} the {c} first.",
    "{a}_{b} = len({c}) - {n}",
    "try:\n    {a} = {b}s[{c}]\nexcept KeyError:\n    {a} = None",
    'self.{a}_{b} = kwargs.pop("{a}_{b}", {n})',
    "{a}s = [each.{b} for each in {c}s if each.{b} is not None]",
)
_THOUGHTS = (
    "The {a} comes from `{function}`, so the {b} is probably set before the {c} is read.",
    "I want to see how `{function}` treats an empty {a}.",
    "If the {a} has no {b}, the code would fall back to the {c}, which might explain the report.",
    "Wait, the {a} could also be shared with the {b}. Let me think about what the caller expects.",
    "One option is to {verb} the {a} earlier, but that would change the {b} for every other caller.",
    "In `{path}`, line {line} is `{code}`.",
    "The relevant part looks like this:\n```python\n{code}\n```\n",
    "It should be enough to {verb} the {a} and leave the {b} as it is.",
    "`{function}` is defined in `{path}`, and it takes the {a} as it comes.",
)


def cut(lines: Iterable[str], size: int) -> str:
    """Return the first lines that come to about `size` characters."""
    taken = []
    for line in lines:
        taken.append(line)
        if (size := size - len(line) - 1) <= len(line) // 2:
            break
    return "\n".join(taken)


class Module:
    """One file of a repository. Its listings overlap, as an agent's views of one file do."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.folder = "src/{a}kit/{b}s".format_map(self._words())
        self.name = "{verb}_{a}_{b}".format_map(self._words())
        self.path = f"{self.folder}/{self.name}.py"
        self.functions: list[str] = []
        self.lines: list[str] = []
        while len(self.lines) < 330:
            self.lines += self.function()
        self._shown = range(0)

    def function(self) -> list[str]:
        words = self._words()
        self.functions.append("{verb}_{a}".format_map(words))
        head = 'def {verb}_{a}(self, {b}, {c}=None):\n    """Return the {a} of a {b}, given its {c}."""'
        body = [each.format_map(self._words()) for each in self._rng.choices(_STATEMENTS, k=self._rng.randint(2, 7))]
        indented = [f"        {line}" for line in "\n".join([*body, f"return {words['a']}"]).splitlines()]
        return [*(f"    {line}" for line in head.format_map(words).splitlines()), *indented, ""]

    def code(self, size: int) -> str:
        return cut((line[4:] for _ in count() for line in self.function()), size)

    def listing(self, first: int, size: int) -> str:
        text = cut((f"{number}:{line}" for number, line in enumerate(self.lines[first - 1 :], first)), size)
        self._shown = range(first - 1, first + text.count("\n"))
        return text

    def matches(self, word: str, size: int) -> str:
        def lines() -> Iterator[str]:
            while True:
                words = self._words() | {"a": word}
                code = self._rng.choice(_STATEMENTS).format_map(words).partition("\n")[0]
                yield f"{self.folder}/{words['b']}.py:{self._rng.randrange(20, 900)}:        {code}"

        return cut(lines(), size)

    def files(self, size: int) -> str:
        names = ("{verb}_{a}.py".format_map(self._words()) for _ in count())
        return f"{self.name}.py\n{cut(names, size - len(self.name))}"

    def test_output(self, size: int) -> str:
        names = ("test_{verb}_{a}_with_{b}".format_map(self._words()) for _ in count())
        lines = cut((f"tests/test_{self.name}.py::{name} PASSED" for name in names), size - 60)
        passed = lines.count("\n") + 1
        return f"collected {passed} items\n\n{lines}\n\n==== {passed} passed in {self._rng.random():.2f}s ===="

    def diff(self, first: int, added: str, size: int) -> str:
        head = [f"diff --git a/{self.path} b/{self.path}", f"--- a/{self.path}", f"+++ b/{self.path}"]
        context = [f" {line}" for line in self.lines[first - 3 :]]
        lines = [f"@@ -{first} +{first} @@", *context[:3], *(f"+{line}" for line in added.splitlines()), *context[3:]]
        return cut(head + lines, size)

    def printout(self, size: int) -> str:
        return cut(("{a} {b}: {n}".format_map(self._words()) for _ in count()), size)

    def thoughts(self, size: int) -> str:
        """Return talk about the lines that were listed last."""
        # The engine takes a number in quoted code for a claim, and now and then finds it misread.
        said, quotable = "", [at for at in self._shown if self.lines[at] and not re.search(r"\d", self.lines[at])]
        while len(said) < size - 40:
            at = self._rng.choice(quotable or [0])
            seen = {"path": self.path, "line": at + 1, "code": self.lines[at].strip(), "function": self.functions[0]}
            thought = self._rng.choice(_THOUGHTS if quotable else _THOUGHTS[2:5])
            said += thought.format_map(self._words() | seen) + " "
        return said

    def _words(self) -> dict[str, object]:
        a, b, c = self._rng.choices(_NOUNS, cum_weights=_WEIGHTS, k=3)
        return {"a": a, "b": b, "c": c, "B": b.title(), "verb": self._rng.choice(_VERBS), "n": self._rng.randrange(99)}
