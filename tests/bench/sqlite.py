"""The contenders that load SQLite."""

import csv
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from agreement import require_exported_rows, require_types
from contenders import Contender, Run, measure_without_start_up
from inputs import Input
from setting import TABLE, Setting

IMPORT = "`sqlite3 .import`"


def database(setting: Setting) -> Path:
    return setting.output / "landed.db"


def column_types(source: Input) -> dict[str, str]:
    return {name: kind.split("(")[0].replace("BIGINT", "INTEGER") for name, kind in source.shape.types.items()}


def verify(setting: Setting, source: Input, writer: str) -> int:
    export = setting.output / "export.csv"
    with closing(sqlite3.connect(database(setting))) as connection, export.open("w", newline="") as file:
        # Landfall's DECIMAL_BLOB holds numbers as DECIMAL does, but keeps SQLite from rounding long ones.
        types = connection.execute("SELECT name, replace(type, '_BLOB', '') FROM pragma_table_info(?)", [TABLE])
        require_types(writer, dict(types), column_types(source))
        csv.writer(file).writerows(connection.execute(f"SELECT {source.shape.names} FROM {TABLE}"))
    require_exported_rows(writer, export, source, setting.folder)
    return database(setting).stat().st_size


def run_landfall(setting: Setting, source: Input, build: str) -> Run:
    setting.clear_output()
    return setting.load(build, source, str(database(setting)))


def run_import(setting: Setting, source: Input) -> Run:
    """It syncs as Landfall does, but keeps the rollback journal, under which new pages are written only once."""
    setting.clear_output()
    columns = ", ".join(f"{name} {kind}" for name, kind in column_types(source).items())
    shell = ["sqlite3", "-bail", "-init", "/dev/null", str(database(setting))]
    commands = [
        "PRAGMA synchronous = EXTRA",
        f"CREATE TABLE {TABLE} ({columns})",
        f".import --csv --skip 1 '{source.path}' {TABLE}",
    ]
    return measure_without_start_up([*shell, *commands], [*shell, "SELECT 1"])


def landfall(setting: Setting, source: Input) -> list[Contender]:
    return setting.landfall(partial(run_landfall, setting, source), partial(verify, setting, source))


def peers(setting: Setting, source: Input) -> list[Contender]:
    contender = Contender(IMPORT, partial(run_import, setting, source), partial(verify, setting, source, IMPORT))
    return [contender] if setting.chosen("sqlite3") else []
