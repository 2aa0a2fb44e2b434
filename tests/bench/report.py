"""The two Markdown tables, and the line that says where they were measured."""

import os
import platform
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from contenders import Result
from programs import NAMES


@dataclass(frozen=True)
class Target:
    """A figure is worded by `form`, and must reach `limit` or, with `at_most`, stay within it."""

    form: str
    limit: float
    at_most: bool = False

    def __str__(self) -> str:
        return f"{'at most' if self.at_most else 'at least'} {self.form.format(self.limit)}"

    def is_met_by(self, figure: float) -> bool:
        return figure <= self.limit if self.at_most else figure >= self.limit


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


@dataclass
class Report:
    verdicts: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def judge(self, work: str, against: str, figure: float | None, target: Target) -> None:
        """There is no figure if the options left out what it takes."""
        if figure is None:
            self.verdicts.append(row(work, against, "", target, "not measured"))
        else:
            verdict = "met" if target.is_met_by(figure) else "**missed**"
            self.verdicts.append(row(work, against, target.form.format(figure), target, verdict))

    def show(self, work: str, against: str, measured: str) -> None:
        """For a comparison that has no target."""
        self.verdicts.append(row(work, against, measured, "none", ""))

    def record(self, work: str, input_bytes: int, results: list[Result]) -> None:
        for result in results:
            figures = f"{result.seconds:.3f}", f"{result.peak_mib:.0f}", f"{result.output_bytes / 2**20:.1f}"
            self.details.append(row(work, f"{input_bytes / 1e6:.0f}", result.name, result.runs, *figures))
            print(f"{work}: {result.name}: {result.seconds:.3f} s, {result.peak_mib:.0f} MiB", file=sys.stderr)

    def __str__(self) -> str:
        verdicts = [row("Work", "Against", "Measured", "Target", "Result"), "|---|---|---|---|---|", *self.verdicts]
        details = [
            row("Work", "Input MB", "Program", "Runs", "Median seconds", "Peak MiB", "Output MiB"),
            "|---|--:|---|--:|--:|--:|--:|",
            *self.details,
        ]
        return "\n".join([*verdicts, "", *details])


def hardware_and_versions(peers: dict[str, str]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    machine = (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {gibibytes:.0f} GiB,"
        f" {platform.freedesktop_os_release()['PRETTY_NAME']}."
    )
    return f"{machine} Peers: {', '.join(f'{NAMES[peer]} {version}' for peer, version in peers.items()) or 'none'}."
