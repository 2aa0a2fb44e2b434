"""Every output is held to the SQL that made its input: the same types, number of rows and sum of row hashes."""

import json
from pathlib import Path

import duckdb
from data import cached
from inputs import Input
from shapes import Shape


def require_same(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what}\n  found:    {found}\n  expected: {expected}")


def fingerprint(shape: Shape, relation: str) -> list[int]:
    # White space within JSON is no part of its value.
    values = ", ".join(
        f"json(CAST({name} AS JSON))" if kind == "JSON" else f"CAST({name} AS {kind})"
        for name, kind in shape.types.items()
    )
    return list(duckdb.execute(f"SELECT count(*), sum(hash({values})) FROM {relation}").fetchall()[0])


def expected_fingerprint(source: Input, folder: Path) -> list[int]:
    """It is kept beside the data, since making the rows again can take longer than loading them."""
    landing = f"({source.shape.query(source.rows)}) WHERE NOT ({source.rejected})"
    kept = cached(
        folder / f"{source.path.name}.{source.shape.name}.fingerprint",
        lambda path: path.write_text(json.dumps(fingerprint(source.shape, landing))),
    )
    return [figure * source.copies for figure in json.loads(kept.read_text())]


def require_rows(writer: str, relation: str, source: Input, folder: Path) -> None:
    found, expected = fingerprint(source.shape, relation), expected_fingerprint(source, folder)
    require_same(f"{writer} wrote other rows than {source.path} has, by count and sum of hashes", found, expected)


def require_types(writer: str, found: dict[str, str], expected: dict[str, str]) -> None:
    """Audit columns, and whatever else a writer adds, are passed over."""
    require_same(f"{writer} wrote other types", {name: found.get(name) for name in expected}, expected)


def require_exported_rows(writer: str, csv: Path, source: Input, folder: Path) -> None:
    """For a database's rows, which reach DuckDB as CSV without a header."""
    dialect = "auto_detect = false, header = false, delim = ',', quote = '\"', escape = '\"'"
    require_rows(writer, f"read_csv('{csv}', {dialect}, columns = {source.shape.types})", source, folder)
    csv.unlink()
