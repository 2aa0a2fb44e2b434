"""What keeping a history costs, against merging the same file. It needs PostgreSQL."""

import argparse
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median

import data
from contenders import Run, measure
from postgres import psql, server_url
from shapes import MIXED, UPDATES

TABLES = "customers, customers_error, _landfall_receipts, _landfall_sink, _landfall_marks, _landfall_checkpoints"


class Sink:
    def __init__(self, kind: str, folder: Path) -> None:
        self.kind, self.folder = kind, folder
        self.url = server_url() if kind == "postgres" else str(folder / "master.db")

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        if self.kind == "postgres":
            psql(self.url, f"DROP TABLE IF EXISTS {TABLES}")

    def settle(self) -> None:
        if self.kind == "postgres":
            psql(self.url, "VACUUM ANALYZE customers", "CHECKPOINT")

    def count(self, condition: str) -> int:
        query = f"SELECT count(*) FROM customers WHERE {condition}"
        if self.kind == "postgres":
            return int(psql(self.url, query))
        with closing(sqlite3.connect(self.url)) as connection:
            return int(connection.execute(query).fetchone()[0])


def load_second(binary: str, sink: Sink, write: str, files: list[Path], options: list[str], keys: int) -> Run:
    """Times the second of two files, and checks that the table then has this many keys."""
    sink.clear()
    settings = [word for option in (f"write={write}", "keys=id", *options) for word in ("-o", option)]
    runs = []
    for day, file in enumerate(files, 1):
        path = sink.folder / f"full_2026010{day}.csv"
        shutil.copyfile(file, path)
        os.sync()
        runs.append(measure([binary, "load", str(path), f"--to={sink.url}", "--table=customers", *settings])[0])
        sink.settle()
    if sink.count("_valid_to IS NULL" if write == "history" else "1 = 1") != keys:
        raise SystemExit(f"under {write} the table has another number of keys")
    return runs[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the files and the SQLite database are written")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    rows = arguments.rows
    stored, updates = (data.csv(arguments.folder, shape, rows) for shape in (MIXED, UPDATES))
    cases = {
        "Half changed, half new": ([stored, updates], [], rows + rows // 2),
        "The same, as a snapshot": ([stored, updates], ["snapshot=full_*"], rows),
        "All unchanged": ([stored, stored], [], rows),
    }
    print("| The second file | Sink | Merge, seconds | History, seconds | Ratio | History, MiB |")
    print("|---|---|--:|--:|--:|--:|")
    for kind in ("postgres", "sqlite"):
        sink = Sink(kind, (arguments.folder / "history").resolve())
        for name, (files, options, keys) in cases.items():
            merge, history = (
                [load_second(arguments.binary, sink, write, files, options, keys) for _ in range(arguments.rounds)]
                for write in ("merge", "history")
            )
            plain, kept = (median(run.seconds for run in runs) for runs in (merge, history))
            peak = max(run.peak_mib for run in history)
            print(f"| {name} | {kind} | {plain:.2f} | {kept:.2f} | {kept / plain:.2f} | {peak:.0f} |", flush=True)
        sink.clear()


if __name__ == "__main__":
    main()
