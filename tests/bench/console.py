"""How long each page takes with a million files in the ledger: at rest, and while a load takes every core."""

import argparse
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

from daemon import Daemon, running
from data import csv
from postgres import psql
from shapes import MIXED

REAL_FILES = 1000
CONFIG = """
state.url = "{state}"
sinks.lake = {{ type = "parquet", url = "lake" }}

[sources.large]
url = "large"
settle = "0s"
schedule = "watch"
sinks = ["lake"]

[sources.events]
url = "in"
settle = "0s"
schedule = "1h"
sinks = ["lake"]
columns.id.type = "integer"
expect.by = "0 9 * * *"
"""
# Each real file's entry is repeated, a minute further back each time.
COPIED = """source, sink, size, modified_seconds, modified_nanos, arrival, latest, state, content_json, tables_json,
    receipt, loaded, rejected, error, disposal"""
MULTIPLY = """
WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})
INSERT INTO _landfall_versions (path, path_hash, file_id, updated_at, {copied})
SELECT 'earlier/' || n || '/' || path, path_hash - n, file_id - n, updated_at - ({copies} + 1 - n) * 60000, {copied}
FROM copies CROSS JOIN _landfall_versions ORDER BY n, seq
"""


def load_real_files(binary: Path, folder: Path, postgres: str | None, files: int) -> None:
    """Of the real files, one in a hundred fails, and one in fifty has 1,000 rejects."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in "in", "large":
        (folder / name).mkdir(parents=True)
    for number in range(files):
        good, bad = (0, 1000) if number % 100 == 99 else (25_000, 1000) if number % 50 == 7 else (1, 0)
        (folder / "in" / f"events_{number:04}.csv").write_text("id,name\n" + "1,a\n" * good + "x,b\n" * bad)
    (folder / "landfall.toml").write_text(CONFIG.format(state=postgres or "sqlite://state.db"))
    subprocess.run([binary.resolve(), "run", "--once"], cwd=folder, capture_output=True, check=False)


def make_ledger(binary: Path, folder: Path, postgres: str | None, files: int) -> None:
    load_real_files(binary, folder, postgres, REAL_FILES)
    multiply = MULTIPLY.format(copies=files // REAL_FILES - 1, copied=COPIED)
    if postgres:
        psql(postgres, multiply, "VACUUM ANALYZE")
    else:
        with sqlite3.connect(folder / "state.db") as ledger:
            ledger.executescript(f"PRAGMA cache_size = -1000000; {multiply}")
        ledger.close()


def pages(daemon: Daemon) -> dict[str, str]:
    failed, deep = daemon.items("files?state=failed&limit=1")[0], f"{int(time.time() - 8 * 3600) * 1000}_0"
    return {
        "Overview": "/",
        "Source": "/sources/events",
        "Source, half-way down the ledger": f"/sources/events?after={deep}",
        "Source, files with rejects": "/sources/events?show=rejects",
        "Source, a search that finds nothing": "/sources/events?search=nowhere",
        "Datasets": "/sources/events/datasets",
        "File with 1,000 rejects": f"/files/{failed['id']}",
        "Alerts": "/alerts",
        "New source, browsing": "/new?place=sources.events",
        "API, 1,000 files": "/api/v1/files?limit=1000",
        "API, 1,000 rejects": "/api/v1/rejects?limit=1000",
        "Metrics": "/metrics",
    }


def time_pages(daemon: Daemon, paths: dict[str, str], rounds: int, load: tuple[Path, Path] | None) -> dict[str, str]:
    """`load` is a file, and the folder in which another link to it is made whenever the backlog runs low."""
    times: dict[str, list[float]] = {name: [] for name in paths}
    for _ in range(rounds):
        for name, path in paths.items():
            while (
                load
                and (source := daemon.items("sources?source=large")[0])
                and (not source["running"] or source["sinks"][0]["backlog"] < 2)
            ):
                if source["sinks"][0]["backlog"] < 2:
                    os.link(load[0], load[1] / f"{time.time_ns()}.csv")
                time.sleep(0.1)
            started = time.perf_counter()
            daemon.get(path)
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: f"{statistics.median(its):.0f} / {max(its):.0f}" for name, its in times.items()}


def seconds_to_search_all(daemon: Daemon) -> float:
    started, after = time.perf_counter(), ""
    while following := json.loads(daemon.get(f"/api/v1/files?search=nowhere{after}"))["next"]:
        after = f"&after={following}"
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="where the data is kept")
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    scratch, columns, searches = arguments.folder / "console", {}, []
    for state, postgres in ("SQLite", None), ("Postgres", os.environ["LANDFALL_TEST_POSTGRES_URL"]):
        make_ledger(arguments.binary, scratch, postgres, arguments.files)
        load = csv(arguments.folder, MIXED, 3_000_000), scratch / "large"
        with running(arguments.binary, scratch) as daemon:
            paths = pages(daemon)
            columns[state] = time_pages(daemon, paths, arguments.rounds, None)
            searches.append(f"{seconds_to_search_all(daemon):.1f} s on {state}")
            columns[f"{state}, loading"] = time_pages(daemon, paths, arguments.rounds, load)
    shutil.rmtree(scratch)
    print(f"| Milliseconds, median / worst | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in paths:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")
    print(f"\nA search of the whole ledger takes {' and '.join(searches)}.")


if __name__ == "__main__":
    main()
