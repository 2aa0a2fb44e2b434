"""The contenders that write a folder of Parquet or JSON Lines."""

from functools import partial

import duckdb
from agreement import require_rows, require_same, require_types
from contenders import Contender, Run, measure_script
from inputs import Input
from programs import NAMES, offline
from setting import TABLE, Setting

# Each pair is stored alike, and differs in a label that not every writer can set: only DuckDB and Landfall mark text as
# JSON, and chDB marks every timestamp as UTC.
STORED_AS = {"TEXT": "VARCHAR", "JSON": "VARCHAR", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP"}
# The peers get the plain pattern that one would write by hand, which checks far less than Landfall's named one does.
LOG_PATTERN = r'^(\S+) (\S+) (\S+) \[([^\]]+)\] "(\S+) (\S+) HTTP/([\d.]+)" (\d+) (\d+) ("[^"]*") ("[^"]*")$'


def stored_types(types: dict[str, str]) -> dict[str, str]:
    return {name: STORED_AS.get(kind, kind) for name, kind in types.items()}


def stored_rows(setting: Setting, source: Input, writer: str) -> str:
    """Checks how the rows are stored, and returns them as a relation."""
    if source.sink == "jsonl":
        return f"read_json('{setting.output / TABLE}/*.jsonl', columns = {source.shape.types})"
    parts = f"{setting.output / TABLE}/**/*.parquet"
    types = {name: kind for name, kind, *_ in duckdb.execute(f"DESCRIBE FROM '{parts}'").fetchall()}
    require_types(writer, stored_types(types), stored_types(source.shape.types))
    codecs = duckdb.execute(f"SELECT DISTINCT compression FROM parquet_metadata('{parts}')").fetchall()
    require_same(f"{writer} used another codec", codecs, [("SNAPPY",)])
    return f"'{parts}'"


def verify(setting: Setting, source: Input, writer: str) -> int:
    require_rows(writer, stored_rows(setting, source, writer), source, setting.folder)
    rejects = sum(part.read_bytes().count(b"\n") for part in setting.output.glob(f"{TABLE}_error/*.jsonl"))
    bad_rows = f"SELECT count(*) FROM ({source.shape.query(source.rows)}) WHERE {source.rejected}"
    expected = duckdb.execute(bad_rows).fetchall()[0][0] * source.copies
    require_same(f"{writer} kept another number of rejects", rejects, expected)
    return sum(part.stat().st_size for part in (setting.output / TABLE).rglob(f"*.{source.sink}"))


def run_landfall(setting: Setting, source: Input, build: str) -> Run:
    setting.clear_output()
    return setting.load(build, source, str(setting.output), "--as", source.sink)


def run_peer(setting: Setting, source: Input, peer: str) -> Run:
    setting.clear_output()
    (setting.output / TABLE).mkdir()
    job: dict[str, object] = {
        "source": str(source.path / "*.csv" if source.path.is_dir() else source.path),
        "reader": "csv",
        "folder": str(setting.output / TABLE),
        "writer": source.sink,
        "types": source.shape.types,
        "nullable": [column.name for column in source.shape.columns if column.has_nulls],
        "log_pattern": LOG_PATTERN,
    }
    return measure_script(peer, job | source.job, offline())


def landfall(setting: Setting, source: Input) -> list[Contender]:
    return setting.landfall(partial(run_landfall, setting, source), partial(verify, setting, source))


def peers(setting: Setting, source: Input, *wanted: str) -> list[Contender]:
    return [
        Contender(NAMES[peer], partial(run_peer, setting, source, peer), partial(verify, setting, source, NAMES[peer]))
        for peer in setting.chosen(*wanted)
    ]
