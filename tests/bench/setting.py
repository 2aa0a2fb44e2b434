"""What all the works of one run share."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from contenders import Run, measure
from inputs import Input, Inputs

TABLE = "landed"
AUDITS = {'Landfall, `audit = "id"`': "id", "Landfall, all audit columns": "all"}


@dataclass(frozen=True)
class Setting:
    binary: Path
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

    def load(self, source: Input, sink: str, audit: str) -> Run:
        """Landfall is timed whole, with its start-up."""
        options = [word for option in (f"audit={audit}", *source.options) for word in ("-o", option)]
        return measure([str(self.binary), "load", str(source.path), "--to", sink, "--table", TABLE, *options])[0]
