"""Child tables against DuckDB's `unnest` into the same Parquet tables, and peak memory at ten times the size."""

import argparse
import random
import shutil
from functools import partial
from pathlib import Path

import duckdb
from contenders import Contender, Run, measure, measure_script, race

TABLES = ["orders", "orders_items", "orders_items_taxes"]
CONFIG = """
sinks.out = {{ type = "parquet", url = "out" }}
sources.orders = {{ url = "{url}", sinks = ["out"], settle = "0s", children = true, audit = "none" }}
"""
# Each row is summed together with the values of the rows above it, so the links are compared though the ids differ.
ORDER = "o.id, o.customer, o.day, o.status"
ITEM = f"{ORDER}, i._position::BIGINT, i.sku, i.quantity, i.price::DECIMAL(18,2)"
TAX = f"{ITEM}, t._position::BIGINT, t.kind, t.rate::DECIMAL(18,3)"
WITH_ITEMS = "orders_items i LEFT JOIN orders o ON i._parent_id = o._id"
SUMS = [
    f"SELECT count(*), sum(hash({ORDER})) FROM orders o",
    f"SELECT count(*), sum(hash({ITEM})) FROM {WITH_ITEMS}",
    f"SELECT count(*), sum(hash({TAX})) FROM orders_items_taxes t LEFT JOIN ({WITH_ITEMS}) ON t._parent_id = i._id",
]


def write_orders(path: Path, count: int) -> list[int]:
    """Returns the number of rows that each table is to have."""
    chance = random.Random(1)
    counts = [count, 0, 0]
    with path.open("w") as file:
        for number in range(count):
            items = []
            for _ in range(chance.randint(1, 6)):
                kinds = ["vat", "excise", "eco"][: chance.randint(0, 3)]
                taxes = ",".join(f'{{"kind":"{kind}","rate":0.{chance.randint(1, 250):03}}}' for kind in kinds)
                price = f"{chance.randint(1, 999)}.{chance.randint(0, 99):02}"
                sku = f"SKU-{chance.randint(0, 99_999):05}"
                items.append(f'{{"sku":"{sku}","quantity":{chance.randint(1, 20)},"price":{price},"taxes":[{taxes}]}}')
                counts[2] += len(kinds)
            counts[1] += len(items)
            day = f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            status = chance.choice(["new", "paid", "shipped", "returned"])
            head = f'"id":{number},"customer":"Customer {chance.randint(1, 50_000)}","day":"{day}","status":"{status}"'
            file.write(f'{{{head},"items":[{",".join(items)}]}}\n')
    return counts


def with_landfall(binary: str, source: Path, folder: Path) -> Run:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "landfall.toml").write_text(CONFIG.format(url=source))
    return measure([binary, "-c", str(folder / "landfall.toml"), "run", "--once"])[0]


def with_duckdb(source: Path, folder: Path, holds: bool) -> Run:
    shutil.rmtree(folder, ignore_errors=True)
    for table in TABLES:
        (folder / "out" / table).mkdir(parents=True)
    return measure_script("duckdb_unnest", {"source": str(source), "folder": str(folder / "out"), "holds": holds})


class Outputs:
    """Holds each contender's tables against the counts of the input, and against those of the first contender."""

    def __init__(self, folder: Path, counts: list[int]) -> None:
        self.folder = folder
        self.counts = counts
        self.first: list[tuple[int, int]] | None = None

    def verify(self) -> int:
        connection = duckdb.connect(config={"temp_directory": str(self.folder / "spill")})
        for table in TABLES:
            connection.execute(f"CREATE VIEW {table} AS FROM '{self.folder}/out/{table}/*.parquet'")
        sums = [(rows, total) for query in SUMS for rows, total in connection.execute(query).fetchall()]
        self.first = self.first or sums
        if [rows for rows, _ in sums] != self.counts or sums != self.first:
            raise SystemExit(f"the tables differ: {sums} for {self.first}, of {self.counts} rows")
        return sum(part.stat().st_size for part in self.folder.glob("out/*/*.parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the input and the tables are written")
    parser.add_argument("--orders", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    folder = (arguments.folder / "children").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / "orders.jsonl"
    work = folder / "work"
    print("| Input | Rows | Program | Seconds | Peak MiB | Output MB |\n|---|--:|---|--:|--:|--:|")
    for times in (1, 10):
        outputs = Outputs(work, write_orders(source, times * arguments.orders))
        contenders = [
            Contender("Landfall", partial(with_landfall, arguments.binary, source, work), outputs.verify),
            Contender("DuckDB, holding the file", partial(with_duckdb, source, work, True), outputs.verify),
            Contender("DuckDB, reading it three times", partial(with_duckdb, source, work, False), outputs.verify),
        ]
        for result in race(contenders, arguments.rounds if times == 1 else 1):
            size = f"{source.stat().st_size / 1e6:,.0f} MB | {sum(outputs.counts):,}"
            figures = f"{result.seconds:.2f} | {result.peak_mib:.0f} | {result.output_bytes / 1e6:.0f}"
            print(f"| {size} | {result.name} | {figures} |", flush=True)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
