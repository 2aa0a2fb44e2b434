"""The time from a file's arrival in a watched folder until a reader of the SQLite sink sees its rows."""

import random
import shutil
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import sqlite
from contenders import Contender, Run
from daemon import running
from data import ROWS_PER_SMALL_FILE
from inputs import Input
from setting import TABLE, Setting

POLL_SECONDS = 0.002
PATIENCE_SECONDS = 60
CONFIG = """
sinks.warehouse = {{ type = "sqlite", url = "sqlite://{database}" }}

[sources.{table}]
url = "in"
schedule = "watch"
settle = "0s"
sinks = ["warehouse"]
"""


def rows_visible(database: Path) -> int:
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=0)) as connection:
            return int(connection.execute(f"SELECT count(*) FROM {TABLE}").fetchone()[0])
    except sqlite3.OperationalError:  # The table is not there yet, or is locked for a moment.
        return 0


def seconds_to_land(file: Path, folder: Path, database: Path, rows_by_then: int) -> float:
    upload = Path(shutil.copy(file, folder))
    arrived = time.perf_counter()
    upload.rename(folder / "in" / file.name)
    while rows_visible(database) < rows_by_then:
        if time.perf_counter() - arrived > PATIENCE_SECONDS:
            raise SystemExit(f"{file.name} did not land:\n{(folder / 'log').read_text()}")
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - arrived


def run_landfall(setting: Setting, source: Input, build: str) -> Run:
    setting.clear_output()
    folder, database, chance = setting.output, sqlite.database(setting), random.Random(0)
    (folder / "in").mkdir()
    (folder / "landfall.toml").write_text(CONFIG.format(database=database.name, table=TABLE))
    waits = []
    with running(setting.builds[build], folder) as daemon:
        for number, file in enumerate(source.files, 1):
            # Uneven pauses keep the arrivals from falling into step with any timer of the daemon's.
            time.sleep(chance.uniform(0.05, 0.3))
            waits.append(seconds_to_land(file, folder, database, number * ROWS_PER_SMALL_FILE))
        return Run(median(waits), daemon.peak_mib())


def landfall(setting: Setting, source: Input) -> list[Contender]:
    return setting.landfall(partial(run_landfall, setting, source), partial(sqlite.verify, setting, source))
