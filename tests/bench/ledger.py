"""The time and the peak memory of a start, the reports and the console, as a SQLite ledger grows."""

import argparse
import contextlib
import shutil
import sqlite3
import statistics
import sys
import time
from pathlib import Path

from console import load_real_files, pages, time_pages
from contenders import measure
from daemon import running

# With this many, a scan reads ids from the ledger in bulk.
LISTED_FILES = 2500
FIRST_SIZE = 100_000
ROUNDS = 5
MULTIPLIED = "_landfall_versions", "_landfall_history", "_landfall_samples"
# How the Nth copy of a real row differs from it. Its file is gone, though no scan can tell the ledger so.
CHANGED = {
    "path": "'earlier/' || n || '/' || path",
    **{key: f"abs({key} - n * 0x1E3779B97F4A)" for key in ("path_hash", "file_id", "content_key", "first_key")},
    "modified_seconds": "modified_seconds - n * 60",
    **{moment: f"{moment} - n * 60000" for moment in ("seen_at", "first_claimed_at", "updated_at", "recorded_at")},
}
REPORTS = ["status"], ["files", "--state", "queued"], ["datasets"]


def multiply(state: Path, copies: range) -> None:
    """Indexes are made anew, since that takes a fraction of the time of adding to them."""
    with contextlib.closing(sqlite3.connect(state, isolation_level=None)) as ledger:
        ledger.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
        for table in MULTIPLIED:
            query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql NOT NULL"
            indexes = ledger.execute(query, [table]).fetchall()
            names = [row[1] for row in ledger.execute(f"PRAGMA table_info({table})") if row[1] not in ("seq", "entry")]
            ledger.executescript(f"""
                {"".join(f"DROP INDEX {name};" for name, _ in indexes)}
                CREATE TEMP TABLE originals AS SELECT * FROM {table}
                    WHERE file_id IN (SELECT file_id FROM _landfall_versions ORDER BY seq LIMIT {LISTED_FILES});
                WITH RECURSIVE copies(n) AS (
                    SELECT {copies.start} UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {copies.stop})
                INSERT INTO {table} ({", ".join(names)})
                SELECT {", ".join(CHANGED.get(name, name) for name in names)} FROM copies CROSS JOIN originals;
                DROP TABLE originals;
                {"".join(f"{sql};" for _, sql in indexes)}
            """)
        ledger.execute("PRAGMA journal_mode = WAL")


def cost(binary: Path, folder: Path, arguments: list[str], rounds: int) -> str:
    """Some files have failed, so a command may exit with 1."""
    command = ["sh", "-c", '"$@" >/dev/null; [ $? -le 1 ]', "sh", str(binary), "-c", str(folder / "landfall.toml")]
    runs = []
    for _ in range(rounds):
        if arguments[0] == "run":
            (folder / "in" / f"new_{time.time_ns()}.csv").write_text(f"id,name\n{time.time_ns()},a\n")
        runs.append(measure(command + arguments)[0])
    return f"{1000 * statistics.median(run.seconds for run in runs):,.0f} ms, {max(r.peak_mib for r in runs):.0f} MiB"


def figures(binary: Path, folder: Path) -> dict[str, str]:
    column = {"`run --once`, with one new file": cost(binary, folder, ["run", "--once"], ROUNDS)}
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as ledger:
        query = "SELECT state, path GLOB '*new_*' FROM _landfall_versions ORDER BY seq DESC LIMIT ?"
        if ledger.execute(query, [ROUNDS]).fetchall() != [("loaded", 1)] * ROUNDS:
            raise SystemExit("a new file did not land")
    column |= {f"`{' '.join(arguments)}`": cost(binary, folder, arguments, ROUNDS) for arguments in REPORTS}
    column["`files`, all of them"] = cost(binary, folder, ["files"], 1)
    with running(binary, folder) as daemon:
        times = time_pages(daemon, pages(daemon), ROUNDS, None)
        column |= {f"{page}, median / worst": f"{milliseconds} ms" for page, milliseconds in times.items()}
        column["The daemon, after those pages"] = f"{daemon.peak_mib():.0f} MiB"
    column["The state on disk"] = f"{(folder / 'state.db').stat().st_size / 2**20:,.0f} MiB"
    return column


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="where the state is kept")
    parser.add_argument("--files", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if arguments.files < FIRST_SIZE + LISTED_FILES:
        parser.error(f"--files must be at least {FIRST_SIZE + LISTED_FILES}")
    binary = arguments.binary.resolve()
    scratch = arguments.folder / "ledger"
    load_real_files(binary, scratch, None, LISTED_FILES)
    columns = {LISTED_FILES: figures(binary, scratch)}
    for files in FIRST_SIZE, arguments.files:
        started = time.perf_counter()
        multiply(scratch / "state.db", range(max(columns) // LISTED_FILES, files // LISTED_FILES))
        print(f"Filled to {files:,} files in {time.perf_counter() - started:.0f} s.", file=sys.stderr)
        columns[files] = figures(binary, scratch)
    shutil.rmtree(scratch)
    print(f"| Files in the ledger | {' | '.join(f'{files:,}' for files in columns)} |\n|---|{'--:|' * len(columns)}")
    for name in columns[LISTED_FILES]:
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
