"""What the checker found, for a reader and for an `assert`."""

import textwrap
from dataclasses import dataclass
from typing import Literal

WIDTH = 100
REPR_WIDTH = 230  # pytest cuts the middle out of a longer one.


class Failure(Exception):
    """A check's finding. A check that passes returns a sentence instead."""


@dataclass(frozen=True)
class Verdict:
    """One check's result. A "note" describes the rule, and neither passes nor fails it."""

    section: str
    name: str
    status: Literal["pass", "FAIL", "note"]
    detail: str


@dataclass(frozen=True, repr=False)
class Report:
    """True if no check failed. `print` gives every verdict, and `report[name]` gives one."""

    title: str
    verdicts: tuple[Verdict, ...]
    caveat: str

    @property
    def failures(self) -> list[Verdict]:
        return [each for each in self.verdicts if each.status == "FAIL"]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Verdict:
        return {each.name: each for each in self.verdicts}[name]

    def __str__(self) -> str:
        lines, section = [self.title], None
        column = max(len(each.name) for each in self.verdicts)
        for each in self.verdicts:
            if each.section != section:
                lines += ["", section := each.section]
            label = f"  {each.status}  {each.name:{column}}  "
            lines += textwrap.wrap(
                each.detail, WIDTH, initial_indent=label, subsequent_indent=" " * len(label)
            )
        return "\n".join([*lines, "", textwrap.fill(f"{self._tally()}. {self.caveat}", WIDTH)])

    def __repr__(self) -> str:
        # The comparison comes last, and is the likeliest to name the mistake.
        telling = sorted(self.failures, key=lambda each: each.name != "reference")
        details = "".join(f". {each.name}: {each.detail}" for each in telling[:1])
        return f"<{textwrap.shorten(self._tally() + details, REPR_WIDTH)}>"

    def _tally(self) -> str:
        name = self.title.partition("(")[0]
        count = sum(each.status != "note" for each in self.verdicts)
        if self.passed:
            return f"{name} passed all {count} checks"
        return f"{name} failed {len(self.failures)} of {count} checks"
