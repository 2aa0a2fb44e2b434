"""Each timed work: who takes part, and the target that Landfall is held to."""

from collections.abc import Callable
from dataclasses import replace

import latency
import parquet
import postgres
import sqlite
from contenders import Contender, Result, race
from data import ROWS_PER_SMALL_FILE
from inputs import Input, Inputs, declared
from programs import NAMES
from report import Report, Target
from setting import AUDITS, Setting

ENGINES = "duckdb", "polars", "chdb"


def times_as_fast(limit: float) -> Target:
    return Target("{:.2f} times as fast", limit)


def contest(
    setting: Setting, report: Report, work: str, source: Input, contenders: list[Contender]
) -> tuple[Result, list[Result]]:
    """Landfall's contenders come first. Returns the result of the one that is judged, and those of the others."""
    source.read_into_cache()
    results = race(contenders, setting.rounds)
    report.record(work, source.size, results)
    return results[0], results[len(AUDITS) :]


def speed_against(name: str, ours: Result, others: list[Result]) -> float | None:
    return next((other.seconds / ours.seconds for other in others if other.name == name), None)


def against_engines(
    setting: Setting, report: Report, work: str, read: Callable[[Inputs], Input], speed: float, sized: bool = False
) -> None:
    source = read(setting.inputs)
    contenders = parquet.landfall(setting, source) + parquet.peers(setting, source, *ENGINES)
    ours, engines = contest(setting, report, work, source, contenders)
    fastest = min(engines, key=lambda engine: engine.seconds, default=None)
    against = f"{fastest.name}, the fastest of {len(engines)}" if fastest else ""
    report.judge(work, against, fastest.seconds / ours.seconds if fastest else None, times_as_fast(speed))
    if sized:
        share = ours.output_bytes / fastest.output_bytes if fastest else None
        report.judge(f"{work}: output size", against, share, Target("{:.1%} of its size", 1, at_most=True))


def to_postgres(setting: Setting, report: Report) -> None:
    work, source = "CSV to Postgres", setting.inputs.for_databases()
    slow = postgres.loaders(setting, source, "sling", "pgloader", "dlt", runs_once=True)
    contenders = postgres.landfall(setting, source) + postgres.copies(setting, source) + slow
    ours, others = contest(setting, report, work, source, contenders)
    postgres.drop_tables()
    report.judge(work, postgres.TEXT_COPY, speed_against(postgres.TEXT_COPY, ours, others), times_as_fast(1.25))
    speed = speed_against(postgres.BINARY_COPY, ours, others)
    report.judge(work, postgres.BINARY_COPY, speed and 1 / speed, Target("{:.2f} times as long", 1.1, at_most=True))
    for loader in slow:
        report.show(work, loader.name, f"{speed_against(loader.name, ours, others):.2f} times as fast")


def to_sqlite(setting: Setting, report: Report) -> None:
    work, source = "CSV to SQLite", setting.inputs.for_databases()
    contenders = sqlite.landfall(setting, source) + sqlite.peers(setting, source)
    ours, others = contest(setting, report, work, source, contenders)
    report.judge(work, sqlite.IMPORT, speed_against(sqlite.IMPORT, ours, others), times_as_fast(1.5))


def many_small_files(setting: Setting) -> tuple[str, Input]:
    count = setting.inputs.scaled(10_000)
    return f"{count:,} files of {ROWS_PER_SMALL_FILE} rows", setting.inputs.small_files(count)


def small_files_to_parquet(setting: Setting, report: Report) -> None:
    files, source = many_small_files(setting)
    work, contenders = (
        f"{files} to Parquet",
        parquet.landfall(setting, source) + parquet.peers(setting, source, "duckdb"),
    )
    ours, others = contest(setting, report, work, source, contenders)
    report.judge(work, "DuckDB on a glob", speed_against(NAMES["duckdb"], ours, others), times_as_fast(5))


def small_files_to_postgres(setting: Setting, report: Report) -> None:
    files, source = many_small_files(setting)
    work = f"{files} to Postgres"
    contenders = postgres.landfall(setting, source) + postgres.loaders(setting, source, "sling")
    ours, others = contest(setting, report, work, source, contenders)
    postgres.drop_tables()
    report.judge(work, NAMES["sling"], speed_against(NAMES["sling"], ours, others), times_as_fast(5))


def against_ourselves(
    setting: Setting, report: Report, work: str, source: Input, yardstick: Input
) -> tuple[Result, Result]:
    """The yardstick is timed again, in turns with this work, since the machine's speed drifts."""
    source.read_into_cache()
    yardstick.read_into_cache()
    on_yardstick = replace(parquet.landfall(setting, yardstick)[0], name="Landfall, the clean mixed CSV")
    *results, theirs = race([*parquet.landfall(setting, source), on_yardstick], setting.rounds)
    report.record(work, source.size, results)
    report.record(work, yardstick.size, [theirs])
    return results[0], theirs


def bad_rows(setting: Setting, report: Report) -> None:
    work, inputs = "CSV with 1% bad rows", setting.inputs
    spoilt, clean = against_ourselves(setting, report, work, declared(inputs.with_bad_rows()), declared(inputs.mixed()))
    target = Target("{:.2f} times as long", 1.2, at_most=True)
    report.judge(work, "Our own clean run", spoilt.seconds / clean.seconds, target)


def xlsx(setting: Setting, report: Report) -> None:
    work, source = "xlsx to Parquet", setting.inputs.xlsx()
    contenders = parquet.landfall(setting, source) + parquet.peers(setting, source, "polars")
    ours, others = contest(setting, report, work, source, contenders)
    report.judge(work, "Polars with fastexcel", speed_against(NAMES["polars"], ours, others), times_as_fast(1.2))


def against_csv_rate(
    setting: Setting, report: Report, work: str, read: Callable[[Inputs], Input], share: float
) -> None:
    source, csv = read(setting.inputs), setting.inputs.mixed()
    ours, on_csv = against_ourselves(setting, report, work, source, csv)
    measured = (source.size / ours.seconds) / (csv.size / on_csv.seconds)
    report.judge(work, "Our own CSV rate, in bytes", measured, Target("{:.1%} of it", share))


def arrival(setting: Setting, report: Report) -> None:
    work, source = "From a file's arrival to its rows", setting.inputs.small_files(max(3, setting.inputs.scaled(40)))
    # One run is already a median of many files.
    ours, _ = contest(replace(setting, rounds=1), report, work, source, latency.landfall(setting, source))
    report.judge(work, "", ours.seconds * 1000, Target("{:.0f} ms at the median", 200, at_most=True))
