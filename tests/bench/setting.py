"""What all the works of one run share."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from contenders import Contender, Run, measure
from inputs import Input, Inputs

TABLE = "landed"
LANDFALL = "Landfall"
BASELINE = "Landfall, the other build"


@dataclass(frozen=True)
class Setting:
    builds: dict[str, Path]
    """The binary that is judged comes first. Another may take turns with it, to show what a change has done."""
    inputs: Inputs
    rounds: int
    peers: dict[str, str]
    """The version of each peer that takes part."""
    tenfold: bool

    @property
    def folder(self) -> Path:
        return self.inputs.folder

    @property
    def scratch(self) -> Path:
        return self.folder / "output"

    @property
    def output(self) -> Path:
        """Every contender writes here, in its turn."""
        return self.scratch / "turn"

    def clear_output(self) -> None:
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir(parents=True)

    def chosen(self, *peers: str) -> list[str]:
        return [peer for peer in peers if peer in self.peers]

    def load(self, build: str, source: Input, sink: str, *arguments: str, url: str | None = None) -> Run:
        """Landfall is timed whole, with its start-up. `url` names a copy of the source's files in another place."""
        options = [word for option in source.options for word in ("-o", option)]
        command = [str(self.builds[build]), "load", url or str(source.path), "--to", sink, "--table", TABLE]
        return measure([*command, *options, *arguments])[0]

    def landfall(self, run: Callable[[str], Run], verify: Callable[[str], int]) -> list[Contender]:
        """A contender for each build. Both functions are given the build's name."""
        return [Contender(build, partial(run, build), partial(verify, build)) for build in self.builds]
