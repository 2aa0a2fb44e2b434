"""The contenders that write Parquet."""

from functools import partial

import duckdb
from agreement import expected_fingerprint, require_rows, require_same, require_types
from contenders import Contender, Run, measure_script
from inputs import Input
from programs import NAMES, offline
from setting import AUDITS, TABLE, Setting

# Each pair is stored alike, and differs in a label that not every writer can set: only DuckDB and Landfall mark text as
# JSON, and chDB marks every timestamp as UTC.
STORED_AS = {"TEXT": "VARCHAR", "JSON": "VARCHAR", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP"}


def stored_types(types: dict[str, str]) -> dict[str, str]:
    return {name: STORED_AS.get(kind, kind) for name, kind in types.items()}


def verify(setting: Setting, source: Input, writer: str) -> int:
    parts = f"{setting.output / TABLE}/*.parquet"
    types = {name: kind for name, kind, *_ in duckdb.execute(f"DESCRIBE FROM '{parts}'").fetchall()}
    require_types(writer, stored_types(types), stored_types(source.shape.types))
    codecs = duckdb.execute(f"SELECT DISTINCT compression FROM parquet_metadata('{parts}')").fetchall()
    require_same(f"{writer} used another codec", codecs, [("SNAPPY",)])
    require_rows(writer, f"'{parts}'", source, setting.folder)

    rejects = sum(part.read_bytes().count(b"\n") for part in setting.output.glob(f"{TABLE}_error/*.jsonl"))
    bad_rows = source.rows * source.copies - expected_fingerprint(source, setting.folder)[0]
    require_same(f"{writer} kept another number of rejects", rejects, bad_rows)
    return sum(part.stat().st_size for part in (setting.output / TABLE).iterdir())


def run_landfall(setting: Setting, source: Input, audit: str) -> Run:
    setting.clear_output()
    return setting.load(source, str(setting.output), audit)


def run_peer(setting: Setting, source: Input, peer: str) -> Run:
    setting.clear_output()
    (setting.output / TABLE).mkdir()
    job: dict[str, object] = {
        "source": str(source.path / "*.csv" if source.path.is_dir() else source.path),
        "target": str(setting.output / TABLE / "part.parquet"),
        "types": source.shape.types,
        "nullable": [column.name for column in source.shape.columns if column.has_nulls],
    }
    return measure_script(peer, job, offline())


def landfall(setting: Setting, source: Input) -> list[Contender]:
    return [
        Contender(name, partial(run_landfall, setting, source, audit), partial(verify, setting, source, name))
        for name, audit in AUDITS.items()
    ]


def peers(setting: Setting, source: Input, *wanted: str) -> list[Contender]:
    return [
        Contender(NAMES[peer], partial(run_peer, setting, source, peer), partial(verify, setting, source, NAMES[peer]))
        for peer in setting.chosen(*wanted)
    ]
