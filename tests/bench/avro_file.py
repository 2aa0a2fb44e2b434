"""Writes a shape's rows as an Avro file, with the logical types and small deflated blocks that exporters write."""

from datetime import UTC
from pathlib import Path

import duckdb
from shapes import Shape

TYPES: dict[str, object] = {
    "BIGINT": "long",
    "DECIMAL(18,2)": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 2},
    "DECIMAL(18,4)": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 4},
    "DATE": {"type": "int", "logicalType": "date"},
    "TIMESTAMP": {"type": "long", "logicalType": "timestamp-micros"},
    "BOOLEAN": "boolean",
    "TEXT": "string",
}


def write_avro(path: Path, shape: Shape, rows: int) -> None:
    # Only this input needs the library, which the toy run does without.
    import fastavro  # type: ignore[import-not-found, unused-ignore]

    fields = [
        {"name": name, "type": ["null", TYPES[kind]] if has_nulls else TYPES[kind]}
        for name, kind, _, has_nulls in shape.columns
    ]
    result = duckdb.execute(shape.query(rows))
    records = (dict(zip(shape.types, row, strict=True)) for row in iter(result.fetchone, None))
    in_utc = (record | {"updated_at": record["updated_at"].replace(tzinfo=UTC)} for record in records)
    with path.open("wb") as file:
        schema = {"type": "record", "name": shape.name, "fields": fields}
        fastavro.writer(file, schema, in_utc, codec="deflate", sync_interval=64_000, sync_marker=b"0123456789abcdef")
