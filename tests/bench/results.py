"""A line of the table, and the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from measure import Usage

JOB_MIB = 2e9 / 2**20
COLUMNS = (
    "row", "amount", "ours, CPU s", "ours, wall s", "peer", "peer, CPU s", "ratio", "target", "verdict",
    "peak MiB, ours / peer", "GEMM peak", "note",
)  # fmt: skip


@dataclass
class Result:
    name: str
    amount: str
    ours: Usage
    peer: Usage | None = None
    against: str = "Kaldi"
    target: float | None = None  # the least ratio
    most_mib: float | None = None
    flops: float = 0
    note: str = ""
    ratio: float | None = None  # the peer's CPU time over ours, unless given
    checks: dict[str, bool | None] = field(default_factory=dict)  # None where it was not measured
    facts: dict[str, float] = field(default_factory=dict)  # for project.py

    def __post_init__(self) -> None:
        if self.peer and self.ratio is None:
            self.ratio = self.peer.cpu / self.ours.cpu
        if self.target:
            met = None if self.ratio is None else self.ratio >= self.target
            self.checks = {f"{self.target:,g} x": met, **self.checks}
        if self.most_mib:
            self.checks[f"under {self.most_mib * 2**20 / 1e9:.3g} GB"] = self.ours.peak_mib < self.most_mib

    def cells(self, gflops: float) -> list[str]:
        verdicts = {True: "met", False: "**missed**", None: "no peer"}
        return [
            self.name,
            self.amount,
            f"{self.ours.cpu:.2f}",
            f"{self.ours.wall:.2f}",
            self.against if self.peer else "",
            f"{self.peer.cpu:,.2f}" if self.peer else "",
            "" if self.ratio is None else f"{self.ratio:,.2f} x",
            "; ".join(self.checks),
            "; ".join(verdicts[met] for met in self.checks.values()),
            " / ".join(f"{usage.peak_mib:,.0f}" for usage in (self.ours, self.peer) if usage),
            f"{self.flops / self.ours.cpu / (gflops * 1e9):.0%}" if self.flops else "",
            self.note,
        ]


def markdown(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)
