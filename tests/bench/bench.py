"""Compares Landfall with its peers. Every ratio is of medians from this one run, whose outputs are checked to agree."""

import argparse
import shutil
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import duckdb
import works
from footprint import peak_memory
from inputs import FULL_SIZE, Inputs
from programs import NAMES, version
from report import Report, hardware_and_versions
from setting import Setting

# With fewer, an input may lack the values from which its types are inferred.
FEWEST_ROWS = 1000

csv_to_parquet = partial(works.against_engines, speed=2, sized=True)
other_to_parquet = partial(works.against_engines, speed=1.5)
WORKS: dict[str, Callable[[Setting, Report], None]] = {
    "csv-mixed": partial(csv_to_parquet, work="CSV to Parquet, mixed columns", read=Inputs.mixed),
    "csv-numeric": partial(csv_to_parquet, work="CSV to Parquet, 300 numeric columns", read=Inputs.numeric),
    "csv-text": partial(csv_to_parquet, work="CSV to Parquet, long quoted text", read=Inputs.long_text),
    "gzip": partial(other_to_parquet, work="Gzip CSV to Parquet", read=Inputs.gzip),
    "jsonl-flat": partial(other_to_parquet, work="JSON Lines to Parquet, flat", read=Inputs.flat_json),
    "jsonl-nested": partial(other_to_parquet, work="JSON Lines to Parquet, nested", read=Inputs.nested_json),
    "postgres": works.to_postgres,
    "sqlite": works.to_sqlite,
    "small-parquet": works.small_files_to_parquet,
    "small-postgres": works.small_files_to_postgres,
    "bad-rows": works.bad_rows,
    "xlsx": works.xlsx,
    "fixed-width": partial(works.against_csv_rate, work="Fixed width to Parquet", read=Inputs.fixed_width, share=1),
    "xml": partial(works.against_csv_rate, work="XML to Parquet", read=Inputs.xml, share=0.33),
    "latency": works.arrival,
    "peak-memory": peak_memory,
}


def some_of(known: Collection[str], text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="where the data is kept, and the outputs are written")
    parser.add_argument("--rows", type=int, default=FULL_SIZE, help="of the mixed CSV; all other inputs scale with it")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each program")
    parser.add_argument("--quick", action="store_true", help="leave out the runs at ten times the size")
    for option, known in ("--only", WORKS), ("--peers", NAMES):
        kind, choices = partial(some_of, known), f"some of {', '.join(known)}"
        parser.add_argument(option, type=kind, default=list(known), metavar="NAME[,NAME]", help=choices)
    parser.add_argument("--no-peers", dest="peers", action="store_const", const=[], help="time Landfall alone")
    arguments = parser.parse_args()
    if arguments.rows < FEWEST_ROWS or arguments.rounds < 1:
        parser.error(f"--rows must be at least {FEWEST_ROWS}, and --rounds at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    setting = Setting(
        binary=arguments.binary.resolve(),
        inputs=Inputs(arguments.folder.resolve(), arguments.rows),
        rounds=arguments.rounds,
        peers={peer: version(peer) for peer in arguments.peers},
        tenfold=not arguments.quick,
    )
    setting.clear_output()
    duckdb.execute("SET enable_progress_bar = false; SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'")
    report = Report()
    for name in arguments.only:
        WORKS[name](setting, report)
    shutil.rmtree(setting.scratch)
    print(f"{report}\n\n{hardware_and_versions(setting.peers)}")


if __name__ == "__main__":
    main()
