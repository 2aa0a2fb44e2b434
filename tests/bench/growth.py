"""What one more growth of a followed log costs, and files that each bring a new key. It needs PostgreSQL."""

import argparse
import json
import shutil
from pathlib import Path
from statistics import median

from contenders import measure
from postgres import psql, server_url

SINKS = ["sqlite", "parquet", "postgres"]
LINES_PER_GROWTH = 100
ROUNDS = 5
CONFIG = """
sinks.out = {{ type = "{kind}", url = "{url}" }}
sources.events = {{ url = "in", sinks = ["out"], settle = "0s", follow = {follow} }}
"""


class Site:
    def __init__(self, binary: str, folder: Path, kind: str, follow: bool = False) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "in").mkdir(parents=True)
        url = f"{server_url()}?options[search_path]=growth" if kind == "postgres" else str(folder / "out")
        if kind == "postgres":
            psql(server_url(), "DROP SCHEMA IF EXISTS growth CASCADE", "CREATE SCHEMA growth")
        (folder / "landfall.toml").write_text(CONFIG.format(kind=kind, url=url, follow=json.dumps(follow)))
        self.inbox = folder / "in"
        self.lines = 0
        self.once = [binary, "-c", str(folder / "landfall.toml"), "run", "--once", "--json"]

    def land(self, rows: int) -> float:
        """Returns the seconds of a run that lands this many rows."""
        run, said = measure(self.once)
        if f'"rows_loaded": {rows},' not in said:
            raise SystemExit(f"not every row landed:\n{said}")
        return run.seconds

    def grow(self, lines: int) -> float:
        with (self.inbox / "events.jsonl").open("a") as log:
            numbers = range(self.lines, self.lines + lines)
            log.writelines(f'{{"id": {n}, "level": "info", "text": "request {n:060} was served"}}\n' for n in numbers)
        self.lines += lines
        return self.land(lines)

    def add_file(self, number: int) -> None:
        record = {"id": number, "name": f"n{number}", "day": "2026-01-02", f"key_{number}": number}
        (self.inbox / f"events_{number:05}.json").write_text(json.dumps(record) + "\n")


def follow(binary: str, folder: Path, lines: int, growths: int) -> None:
    print(f"| A log gains {LINES_PER_GROWTH} lines | Milliseconds, with the start |\n|---|--:|")
    for first_lines, earlier in [(lines // 1000, 0), (lines, 0), (lines // 1000, growths)]:
        site = Site(binary, folder, "sqlite", follow=True)
        site.grow(first_lines)
        for _ in range(earlier):
            site.grow(1)
        seconds = median(site.grow(LINES_PER_GROWTH) for _ in range(ROUNDS))
        print(f"| {first_lines:,} lines, and {earlier:,} growths since | {1000 * seconds:.0f} |", flush=True)


def with_new_keys(site: Site, files: int, one_by_one: bool) -> float:
    seconds = 0.0
    for number in range(files):
        site.add_file(number)
        if one_by_one:
            seconds += site.land(1)
    return seconds if one_by_one else site.land(files)


def new_keys(binary: str, folder: Path, files: int, kinds: list[str]) -> None:
    print(f"| Seconds for files with a new key each | {files // 10:,} | {files:,} | Times as long |\n|---|--:|--:|--:|")
    for one_by_one in (False, True):
        for kind in kinds:
            few, many = (with_new_keys(Site(binary, folder, kind), count, one_by_one) for count in (files // 10, files))
            name = f"{kind}, {'a run for each' if one_by_one else 'together'}"
            print(f"| {name} | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the files and the sinks are written")
    parser.add_argument("work", choices=["follow", "keys"])
    parser.add_argument("--lines", type=int, default=5_000_000)
    parser.add_argument("--growths", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=SINKS, default=SINKS)
    arguments = parser.parse_args()
    folder = (arguments.folder / "growth").resolve()
    if arguments.work == "follow":
        follow(arguments.binary, folder, arguments.lines, arguments.growths)
    else:
        new_keys(arguments.binary, folder, arguments.files, arguments.only)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
