"""Times the rarer formats, the wrappers, the HTTP sink, splits and the operator's commands."""

import argparse
import json
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import samples
from contenders import Run, measure, output_of
from memory import count_in, write_json

SMALL_BYTES = 10_000
PREVIEW_ROWS = 20
CONFIG = """
sinks.lake = {{ type = "parquet", url = "lake" }}
sources.orders = {{ url = "{folder}", include = ["{pattern}"], sinks = ["lake"], settle = "0s" }}
"""

Work = Callable[[str, Path, Path], tuple[Run, int]]
"""Takes the binary, an input and an empty folder. Returns the figures, and the number of rows that were dealt with."""


def as_options(options: list[str]) -> list[str]:
    return [f"--option={option}" for option in options]


def count_rows(scratch: Path, table: str = "orders") -> int:
    files = [str(file) for file in scratch.glob(f"lake/{table}/*.parquet")]
    return int(duckdb.execute("SELECT count(*) FROM read_parquet(?)", [files]).fetchall()[0][0]) if files else 0


def load(*options: str, table: str = "orders") -> Work:
    def work(binary: str, path: Path, scratch: Path) -> tuple[Run, int]:
        run, _ = measure([binary, "load", str(path), f"--to={scratch}/lake", "--table=orders", *as_options([*options])])
        return run, count_rows(scratch, table)

    return work


def split(mark: bytes, *options: str) -> Work:
    """Each record has `mark` once."""

    def work(binary: str, path: Path, scratch: Path) -> tuple[Run, int]:
        run, _ = measure([binary, "split", str(path), f"--to={scratch}", *as_options([*options])])
        return run, sum(count_in(part, mark) for part in scratch.glob(f"{path.stem}*"))

    return work


def post(binary: str, path: Path, _scratch: Path) -> tuple[Run, int]:
    counts = []

    class Receiver(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            counts.append(self.rfile.read(int(self.headers["Content-Length"])).count(b'"reference":'))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        run, _ = measure([binary, "load", str(path), f"--to={url}"], {"NO_PROXY": "127.0.0.1"})
        server.shutdown()
    return run, sum(counts)


def preview(binary: str, path: Path, _scratch: Path) -> tuple[Run, int]:
    run, report = measure([binary, "preview", str(path), "--json"])
    return run, len(json.loads(report)["parts"][0]["rows"])


def load_with_state(binary: str, path: Path, scratch: Path) -> list[str]:
    """Returns the start of a command that works on what was loaded."""
    folder, pattern = (path, "*") if path.is_dir() else (path.parent, path.name)
    (scratch / "landfall.toml").write_text(CONFIG.format(folder=folder.resolve(), pattern=pattern))
    command = [binary, f"--config={scratch}/landfall.toml"]
    output_of([*command, "run", "--once"], {"LANDFALL__LOG__LEVEL": "error"})
    return command


def verify(binary: str, path: Path, scratch: Path) -> tuple[Run, int]:
    """The command fails unless its counts are those of the receipts."""
    run, _ = measure([*load_with_state(binary, path, scratch), "verify"])
    return run, count_rows(scratch)


def undo(binary: str, path: Path, scratch: Path) -> tuple[Run, int]:
    command = load_with_state(binary, path, scratch)
    before = count_rows(scratch)
    run, _ = measure([*command, "undo", "orders", "*"])
    return run, before - count_rows(scratch)


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    write: Callable[[Path, int], int]
    work: Work
    share: float = 1
    """The large input has this share of `--bytes`."""
    tool: Callable[[Path], list[str]] | None = None
    """Gives the plain command that only unwraps the input."""
    rows_max: int | None = None


def unzip(path: Path) -> list[str]:
    return ["unzip", "-tq", str(path)]


def bunzip(path: Path) -> list[str]:
    return ["bzip2", "--test", str(path)]


def decrypt(path: Path) -> list[str]:
    return [*samples.gpg(path.parent), "--output=/dev/null", "--yes", "--decrypt", str(path)]


PICKED_TABLE = "format.tables=[{name='lines',columns=['Id','Amount']}]"
CASES = [
    Case("csv", "orders.csv", samples.write_csv, load()),
    Case("edi", "orders.edi", samples.write_x12, load()),
    Case("edi-loops", "lines.edi", samples.write_x12_lines, load("format.mode=loops", "format.loop=PO1")),
    Case("pdf", "pages.pdf", samples.write_pdf, load(), 0.2),
    Case("pdf-tables", "lines.pdf", samples.write_pdf_lines, load(PICKED_TABLE, table="orders_lines"), 0.2),
    Case("xml-document", "statement.xml", samples.write_statement, load()),
    Case("bzip2", "orders.csv.bz2", samples.write_bzip2, load(), 0.5, bunzip),
    Case("zip", "orders.zip", samples.write_members, load(), 1, unzip),
    Case("zip-members", "members.zip", samples.write_small_members, load(), 0.1, unzip),
    Case("openpgp", "orders.csv.gpg", samples.write_openpgp, load(f"decrypt.password={samples.PASSWORD}"), 1, decrypt),
    Case("http", "orders.csv", samples.write_csv, post),
    Case("split-csv", "orders.csv", samples.write_csv, split(b",ref-")),
    Case("split-json", "orders.json", write_json, split(b'{"id":', "paths={orders=''}")),
    Case(
        "split-xml", "statement.xml", samples.write_statement, split(b"<entry ", "paths={'export/statement/entry'=''}")
    ),
    Case("preview", "orders.csv", samples.write_csv, preview, rows_max=PREVIEW_ROWS),
    Case("preview-files", "folder", samples.write_folder, preview, 0.1, rows_max=PREVIEW_ROWS),
    Case("verify", "orders.csv", samples.write_csv, verify),
    Case("verify-files", "folder", samples.write_folder, verify, 0.1),
    Case("undo", "orders.csv", samples.write_csv, undo),
    Case("undo-files", "folder", samples.write_folder, undo, 0.1),
]


def make_input(case: Case, folder: Path, size: int) -> tuple[Path, int]:
    """An input is kept for later runs. Its count of rows is written last, and so shows that it is whole."""
    path = folder / str(size) / case.file
    count = path.with_name(f"{case.file}.rows")
    if not count.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.rmtree(path, ignore_errors=True)
        count.write_text(str(case.write(path, size)))
    return path, int(count.read_text())


def time_case(case: Case, binary: str, folder: Path, size: int) -> tuple[Run, Path, int]:
    path, rows = make_input(case, folder, size)
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    run, counted = case.work(binary, path, scratch)
    expected = min(rows, case.rows_max or rows)
    if counted != expected:
        raise SystemExit(f"{case.name}: counted {counted} rows, of {expected}")
    shutil.rmtree(scratch)
    return run, path, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the inputs are kept")
    parser.add_argument("--bytes", type=int, default=100_000_000, help="the size of a large input, before compression")
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES])
    arguments = parser.parse_args()
    folder = arguments.folder / "others"
    print("| Work | Small, s | Large, MB | Rows | Seconds | MB/s | Peak MiB | Only unwrapping, s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for case in CASES:
        if arguments.only and case.name not in arguments.only:
            continue
        size = int(arguments.bytes * case.share)
        small, _, _ = time_case(case, arguments.binary, folder, SMALL_BYTES)
        large, path, rows = time_case(case, arguments.binary, folder, size)
        plain = f"{case.tool(path)[0]} {measure(case.tool(path))[0].seconds:.2f}" if case.tool else ""
        figures = f"{rows:,} | {large.seconds:.2f} | {size / 1e6 / large.seconds:.0f} | {large.peak_mib:.0f}"
        print(f"| {case.name} | {small.seconds:.3f} | {size / 1e6:.0f} | {figures} | {plain} |", flush=True)


if __name__ == "__main__":
    main()
