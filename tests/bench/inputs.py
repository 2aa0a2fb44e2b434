"""What each work reads: a file, how to read it, and the rows that must come of it."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import data
from shapes import DERIVED, FLOATS, LONG_TEXT, MIXED, NESTED, NUMERIC, REQUESTS, STORES, Shape, widened

FULL_SIZE = 3_000_000


@dataclass(frozen=True)
class Input:
    path: Path
    """A file, or a folder of CSV files."""
    shape: Shape
    """The rows that must land."""
    rows: int
    options: tuple[str, ...] = ()
    """For Landfall's `-o`."""
    rejected: str = "false"
    """The SQL condition of the rows that must not land."""
    copies: int = 1
    """How many times the file has each of its rows."""
    job: dict[str, object] = field(default_factory=dict)
    """What the scripts in `peers` are told beyond the file and its types."""
    sink: str = "parquet"

    @property
    def files(self) -> list[Path]:
        return sorted(self.path.iterdir()) if self.path.is_dir() else [self.path]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def read_into_cache(self) -> None:
        """So that the first contender does not pay for the disk alone."""
        for path in self.files:
            with path.open("rb") as file:
                while file.read(2**20):
                    pass


def declared(source: Input) -> Input:
    """An inferred column would become text, and take the bad values."""
    types = {name: kind.lower().replace("bigint", "integer") for name, kind in source.shape.types.items()}
    return replace(source, options=tuple(f"columns.{name}.type={kind}" for name, kind in types.items()))


@dataclass(frozen=True)
class Inputs:
    """The row counts are chosen to give the large text files about the same size in bytes."""

    folder: Path
    rows: int

    def scaled(self, at_full_size: int) -> int:
        return max(1, at_full_size * self.rows // FULL_SIZE)

    def csv(self, shape: Shape, at_full_size: int) -> Input:
        rows = self.scaled(at_full_size)
        return Input(data.csv(self.folder, shape, rows), shape, rows)

    def json_lines(self, shape: Shape, at_full_size: int) -> Input:
        rows = self.scaled(at_full_size)
        return Input(data.json_lines(self.folder, shape, rows), shape, rows, job={"reader": "jsonl"})

    def mixed(self) -> Input:
        return self.csv(MIXED, FULL_SIZE)

    def numeric(self) -> Input:
        return self.csv(NUMERIC, 180_000)

    def long_text(self) -> Input:
        return self.csv(LONG_TEXT, 300_000)

    def for_databases(self) -> Input:
        return self.csv(MIXED, 1_000_000)

    def widening(self) -> Input:
        shape = widened(self.rows)
        return Input(data.csv_that_widens(self.folder, shape, self.rows), shape, self.rows)

    def floats(self) -> Input:
        return self.csv(FLOATS, 1_900_000)

    def european(self) -> Input:
        return Input(data.european_csv(self.folder, self.rows), MIXED, self.rows, job={"reader": "european"})

    def quoted(self) -> Input:
        return Input(data.quoted_csv(self.folder, self.rows), MIXED, self.rows, job={"quotes_all": True})

    def with_expressions(self) -> Input:
        options = (
            f"filter={DERIVED.where}",
            "columns.gross.expr=round(price * 1.19, 2)",
            "columns.gross.type=decimal(18,2)",
            "columns.sku_hash.expr=sha2(sku, 256)",
        )
        return replace(self.mixed(), shape=DERIVED, options=options, job={"types": MIXED.types, "derives": True})

    def partitioned(self) -> Input:
        return replace(self.csv(STORES, FULL_SIZE), options=("partition_by=store",), job={"partition_by": "store"})

    def to_json_lines(self) -> Input:
        return replace(self.mixed(), sink="jsonl")

    def parquet(self) -> Input:
        return Input(data.parquet(self.folder, self.rows), MIXED, self.rows, job={"reader": "parquet"})

    def avro(self) -> Input:
        rows = self.scaled(1_500_000)
        return Input(data.avro(self.folder, rows), MIXED, rows, job={"reader": "avro"})

    def access_log(self) -> Input:
        rows = self.scaled(1_000_000)
        options = ("format.pattern=%{COMBINEDAPACHELOG}",)
        return Input(data.access_log(self.folder, rows), REQUESTS, rows, options, job={"reader": "log"})

    def gzip(self) -> Input:
        return Input(data.gzip_csv(self.folder, self.rows), MIXED, self.rows)

    def flat_json(self) -> Input:
        return self.json_lines(MIXED, 1_410_000)

    def nested_json(self) -> Input:
        return self.json_lines(NESTED, 1_110_000)

    def with_bad_rows(self) -> Input:
        return Input(data.csv_with_bad_rows(self.folder, self.rows), MIXED, self.rows, rejected=data.IS_BAD)

    def fixed_width(self) -> Input:
        options = f"format.widths={data.FIXED_WIDTHS}", f"format.names={json.dumps(list(MIXED.types))}"
        return Input(data.fixed_width(self.folder, self.rows), MIXED, self.rows, options)

    def xml(self) -> Input:
        rows = self.scaled(1_050_000)
        return Input(data.xml(self.folder, rows), MIXED, rows)

    def xlsx(self) -> Input:
        rows = self.scaled(300_000)
        return Input(data.xlsx(self.folder, rows), MIXED, rows, job={"reader": "xlsx"})

    def small_files(self, count: int, shape: Shape = MIXED) -> Input:
        return Input(data.small_files(self.folder, shape, count), shape, count * data.ROWS_PER_SMALL_FILE)
