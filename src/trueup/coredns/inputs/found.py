"""A Corefile as it was found, and where."""

from dataclasses import dataclass

from trueup.coredns.findings import LintFinding
from trueup.coredns.versions import CoreDnsVersion


@dataclass(frozen=True)
class Place:
    """Where a value is in the user's file."""

    line: int = 0  # of its key; 0 if the value is the whole file
    indent: int | None = 0  # None unless its lines follow the key one for one, as in a literal block

    def locate(self, line: int, column: int = 0) -> tuple[int, int]:
        """A position in the value as a position in the file. 0 stands for none."""
        if self.indent is None or not line:
            return self.line, 0
        return self.line + line, column and column + self.indent


WHOLE_FILE = Place()


@dataclass(frozen=True)
class Candidate:
    text: str
    name: str = ""  # of what holds it, such as a ConfigMap or a Terraform address
    place: Place = WHOLE_FILE
    version: CoreDnsVersion | None = None
    obstacle: LintFinding | None = None  # why the text cannot be examined


@dataclass(frozen=True)
class Contents:
    candidates: tuple[Candidate, ...] = ()
    warnings: tuple[LintFinding, ...] = ()  # not about a Corefile, so their lines are the file's
