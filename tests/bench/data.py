"""The benchmark's input files. Each is made if it is not there yet, and has the same bytes on every run."""

import contextlib
import gzip
import shutil
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import duckdb
from avro_file import write_avro
from shapes import MIXED, REQUESTS, Shape
from workbook import write_workbook

ROWS_PER_SMALL_FILE = 20
IS_BAD = "id % 100 = 50"
# Each is its column's longest value, since more padding would flatter a rate in bytes.
FIXED_WIDTHS = [8, 6, 2, 6, 6, 10, 19, 2, 8, 12, 5, 31]
XML_HEAD, XML_TAIL = b'<?xml version="1.0" encoding="UTF-8"?>\n<orders>\n', b"</orders>\n"


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        unfinished = path.with_name(f"{path.name}.tmp")
        write(unfinished)
        unfinished.rename(path)
    return path


def export(path: Path, query: str, options: str) -> Path:
    return cached(path, lambda unfinished: duckdb.execute(f"COPY ({query}) TO '{unfinished}' ({options})"))


def export_lines(path: Path, query: str) -> Path:
    return export(path, query, "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''")


def csv(folder: Path, shape: Shape, rows: int) -> Path:
    return export(folder / f"{shape.name}_{rows}.csv", shape.query(rows), "FORMAT csv, HEADER")


def gzip_csv(folder: Path, rows: int) -> Path:
    return export(folder / f"mixed_{rows}.csv.gz", MIXED.query(rows), "FORMAT csv, HEADER, COMPRESSION gzip")


def json_lines(folder: Path, shape: Shape, rows: int) -> Path:
    return export(folder / f"{shape.name}_{rows}.jsonl", shape.query(rows), "FORMAT json")


def csv_with_bad_rows(folder: Path, rows: int) -> Path:
    """The mixed CSV, with a word for an integer, a word before a price or an impossible date in some rows."""
    faults = {"quantity": "'many'", "price": "'about ' || price", "ordered_on": "'2024-02-30'"}
    spoilt = ", ".join(
        f"if({IS_BAD} AND id // 100 % {len(faults)} = {kind}, {fault}, CAST({name} AS TEXT)) AS {name}"
        for kind, (name, fault) in enumerate(faults.items())
    )
    query = f"SELECT * REPLACE ({spoilt}) FROM ({MIXED.query(rows)})"
    return export(folder / f"bad_{rows}.csv", query, "FORMAT csv, HEADER")


def csv_that_widens(folder: Path, shape: Shape, rows: int) -> Path:
    query = f"SELECT * REPLACE (replace(CAST(quantity AS TEXT), '.0', '') AS quantity) FROM ({shape.query(rows)})"
    return export(folder / f"{shape.name}_{rows}.csv", query, "FORMAT csv, HEADER")


def european_csv(folder: Path, rows: int) -> Path:
    commas = ", ".join(f"replace(CAST({name} AS TEXT), '.', ',') AS {name}" for name in ("price", "discount"))
    options = "FORMAT csv, HEADER, DELIMITER ';', DATEFORMAT '%d.%m.%Y', TIMESTAMPFORMAT '%d.%m.%Y %H:%M:%S'"
    return export(folder / f"european_{rows}.csv", f"SELECT * REPLACE ({commas}) FROM ({MIXED.query(rows)})", options)


def quoted_csv(folder: Path, rows: int) -> Path:
    return export(folder / f"quoted_{rows}.csv", MIXED.query(rows), "FORMAT csv, HEADER, FORCE_QUOTE *")


def parquet(folder: Path, rows: int) -> Path:
    values = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in MIXED.types.items())
    return export(folder / f"mixed_{rows}.parquet", f"SELECT {values} FROM ({MIXED.query(rows)})", "FORMAT parquet")


def avro(folder: Path, rows: int) -> Path:
    return cached(folder / f"mixed_{rows}.avro", lambda path: write_avro(path, MIXED, rows))


def access_log(folder: Path, rows: int) -> Path:
    line = """format('{} {} {} [{}] "{} {} HTTP/{}" {} {} {} {}', *COLUMNS(*))"""
    texts = f"SELECT CAST(COLUMNS(*) AS TEXT) FROM ({REQUESTS.query(rows)})"
    return export_lines(folder / f"requests_{rows}.log", f"SELECT {line} FROM ({texts})")


def fixed_width(folder: Path, rows: int) -> Path:
    cells = [
        f"{'lpad' if kind.startswith(('BIGINT', 'DECIMAL')) else 'rpad'}(concat({name}, ''), {width}, ' ')"
        for (name, kind), width in zip(MIXED.types.items(), FIXED_WIDTHS, strict=True)
    ]
    return export_lines(folder / f"mixed_{rows}.txt", f"SELECT concat({', '.join(cells)}) FROM ({MIXED.query(rows)})")


def xml(folder: Path, rows: int) -> Path:
    """One document, with an element for each value that is not null."""

    def write(path: Path) -> None:
        elements = ", ".join(f"'<{name}>' || {name} || '</{name}>'" for name in MIXED.types)
        query = f"SELECT concat('<order>', {elements}, '</order>') FROM ({MIXED.query(rows)})"
        records = export_lines(path.with_suffix(".records"), query)
        with path.open("wb") as file, records.open("rb") as body:
            file.write(XML_HEAD)
            shutil.copyfileobj(body, file)
            file.write(XML_TAIL)
        records.unlink()

    return cached(folder / f"mixed_{rows}.xml", write)


def xlsx(folder: Path, rows: int) -> Path:
    return cached(folder / f"mixed_{rows}.xlsx", lambda path: write_workbook(path, MIXED, rows))


def small_files(folder: Path, shape: Shape, count: int) -> Path:
    """A folder of CSV files, which together hold the first rows of the shape."""

    def write(path: Path) -> None:
        path.mkdir(exist_ok=True)
        with csv(folder, shape, count * ROWS_PER_SMALL_FILE).open("rb") as lines:
            header = next(lines)
            for number in range(count):
                (path / f"orders_{number:05}.csv").write_bytes(header + b"".join(islice(lines, ROWS_PER_SMALL_FILE)))

    return cached(folder / f"small_{shape.name}_{count}", write)


def head_body_and_tail(file: Path) -> tuple[bytes, bytes, bytes]:
    """Only the body has records."""
    content = file.read_bytes()
    if file.suffix == ".gz":
        # A gzip file may be several, one after another, so the body is compressed only once.
        header, body = gzip.decompress(content).split(b"\n", 1)
        return gzip.compress(header + b"\n", mtime=0), gzip.compress(body, 1, mtime=0), b""
    if file.suffix == ".xml":
        return XML_HEAD, content[len(XML_HEAD) : -len(XML_TAIL)], XML_TAIL
    start = content.index(b"\n") + 1 if file.suffix == ".csv" else 0
    return content[:start], content[start:], b""


@contextlib.contextmanager
def repeated(file: Path, times: int, folder: Path) -> Iterator[Path]:
    """A copy of a text file that has its records that many times over, and is deleted after use."""
    copy = folder / file.name
    try:
        head, body, tail = head_body_and_tail(file)
        with copy.open("wb") as output:
            output.writelines([head, *[body] * times, tail])
        yield copy
    finally:
        copy.unlink(missing_ok=True)
