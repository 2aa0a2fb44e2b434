"""What a sink costs after very many separate loads, against what it cost after a hundred. It needs PostgreSQL."""

import argparse
import shutil
import time
from pathlib import Path
from statistics import median

import duckdb
from contenders import measure, output_of
from postgres import psql, server_url

SINKS = ["postgres", "parquet", "delta"]
ROWS_PER_FILE = 10
FILES_TIMED = 100
FILES_PER_RUN = 1000
ROUNDS = 5
# Files that are followed never share a load.
CONFIG = """
sinks.out = {{ type = "{kind}", url = "{url}" }}
sources.orders = {{ url = "in", sinks = ["out"], follow = true }}
"""


class Site:
    def __init__(self, binary: str, folder: Path, kind: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "in").mkdir(parents=True)
        self.binary, self.folder, self.kind, self.loads, self.extras = binary, folder, kind, 0, 0
        self.url = server_url() if kind == "postgres" else str(folder / "lake")
        (folder / "landfall.toml").write_text(CONFIG.format(kind=kind, url=self.url))
        self.once = [binary, "-c", str(folder / "landfall.toml"), "run", "--once", "--json"]

    def load(self, files: int) -> float:
        """Returns the seconds of a run that lands this many files, which are then taken away."""
        paths = [self.folder / "in" / f"orders_{number}.jsonl" for number in range(self.loads, self.loads + files)]
        for number, path in enumerate(paths, self.loads):
            path.write_text(rows_of(number))
        run, said = measure(self.once)
        if f'"rows_loaded": {files * ROWS_PER_FILE},' not in said:
            raise SystemExit(f"not every file landed:\n{said}")
        for path in paths:
            path.unlink()
        self.loads += files
        return run.seconds

    def load_by_command(self) -> float:
        self.extras += 1
        path = self.folder / f"extra_{self.extras}.jsonl"
        path.write_text(rows_of(-self.extras))
        kind = [] if self.kind == "postgres" else [f"--as={self.kind}"]
        return measure([self.binary, "load", str(path), f"--to={self.url}", "--table=extras", *kind])[0].seconds

    def costs(self) -> list[float]:
        """Milliseconds for a start, one more load, and a `landfall load`."""
        start = median(self.load(0) for _ in range(ROUNDS))
        more = (self.load(FILES_TIMED) - start) / FILES_TIMED
        return [1000 * seconds for seconds in (start, more, median(self.load_by_command() for _ in range(3)))]


def rows_of(number: int) -> str:
    ids = range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
    return "".join(f'{{"id": {n}, "shop": "s{n % 80}", "amount": {n % 997}.25}}\n' for n in ids)


def query(table: Path) -> tuple[float, object]:
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        found = duckdb.execute(f"SELECT shop, sum(amount) FROM '{table}/*.parquet' GROUP BY 1 ORDER BY 1").fetchall()
        times.append(time.perf_counter() - started)
    return median(times), found


def query_ratio(site: Site) -> float:
    whole = site.folder / "orders.jsonl"
    whole.write_text("".join(map(rows_of, range(site.loads))))
    output_of([site.binary, "load", str(whole), f"--to={site.folder}/at_once"])
    (ours, found), (at_once, expected) = query(site.folder / "lake/orders"), query(site.folder / "at_once/orders")
    if found != expected:
        raise SystemExit("the table of many loads has other rows")
    return ours / at_once


def megabytes(folder: Path, pattern: str) -> str:
    return f"{sum(path.stat().st_size for path in folder.glob(pattern)) / 1e6:.1f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the files and the lakes are written")
    parser.add_argument("--loads", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=SINKS, default=SINKS)
    arguments = parser.parse_args()
    print("| Milliseconds, young / old | A start | One more load | `landfall load` | At the end |")
    print("|---|--:|--:|--:|---|")
    for kind in arguments.only:
        site = Site(arguments.binary, (arguments.folder / "age").resolve(), kind)
        site.load(100)
        young = site.costs()
        while site.loads < arguments.loads:
            site.load(min(FILES_PER_RUN, arguments.loads - site.loads))
        cells = [f"{before:.1f} / {after:.1f}" for before, after in zip(young, site.costs(), strict=True)]
        lake = site.folder / "lake"
        if kind == "postgres":
            end = psql(site.url, "SELECT pg_size_pretty(pg_total_relation_size('_landfall_receipts'))") + " of receipts"
        else:
            end = f"{megabytes(lake, '_landfall/receipts/*')} of receipts"
        if kind == "delta":
            end += f", {megabytes(lake, 'orders/_delta_log/*')} of log"
        if kind == "parquet":
            end += f", {len(list(lake.glob('orders/*')))} parts, a query {query_ratio(site):.2f} times as long"
        print(f"| {kind} | {' | '.join(cells)} | {end} |", flush=True)
        shutil.rmtree(site.folder)


if __name__ == "__main__":
    main()
