"""One large file over SFTP on loopback: Landfall beside OpenSSH's own client. Run it under tests/with-servers."""

import argparse
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
from contenders import Run, measure
from servers import variable

NOTE = "parcel for the side door to be signed for by whoever is in " * 17
OPENSSH = "OpenSSH `sftp get`"


def write_lines(path: Path, size: int) -> int:
    """The lines are long, so that parsing costs little beside the transfer."""
    rows = max(2, size // len(NOTE))
    with path.open("w") as file:
        file.write("id,note\n")
        file.writelines(f"{n},{NOTE}\n" for n in range(rows))
    path.chmod(0o644)
    return rows


def openssh_get(file: Path, scratch: Path) -> Run:
    key, port, copy = Path(variable("SFTP_KEY_FILE")), variable("SFTP_PORT"), scratch / "copy.csv"
    known_hosts = scratch / "known_hosts"
    known_hosts.write_text(f"[127.0.0.1]:{port} {key.with_name('host_ed25519.pub').read_text()}")
    options = ["-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none", f"-oUserKnownHostsFile={known_hosts}"]
    source = f"{variable('SFTP_USER')}@127.0.0.1:{file}"
    run, _ = measure(["sftp", "-q", "-F", "none", "-i", str(key), "-P", port, *options, source, str(copy)])
    if copy.stat().st_size != file.stat().st_size:
        raise SystemExit("sftp copied only a part of the file")
    copy.unlink()
    return run


def landfall_load(binary: str, file: Path, scratch: Path, rows: int, *options: str) -> Run:
    url, lake = f"sftp://{variable('SFTP_USER')}@127.0.0.1:{variable('SFTP_PORT')}{file}", scratch / "lake"
    run, _ = measure([binary, "load", url, "--to", str(lake), "--table", "landed", "-o", "connection=bench", *options])
    landed = duckdb.execute(f"SELECT count(*), sum(id::BIGINT) FROM '{lake}/landed/*.parquet'").fetchall()
    if landed != [(rows, sum(range(rows)))]:
        raise SystemExit(f"the count and sum of the ids that landed are {landed}, for {rows} rows")
    shutil.rmtree(lake)
    return run


def compare(binary: str, file: Path, scratch: Path, rows: int, turns: int) -> None:
    # Stopping at the second record reads the whole file and lands one row, which shows that the load took place.
    stop = ["-o", "format.stop_at=^1,", "-o", "format.header=true"]
    contenders: dict[str, Callable[[], Run]] = {
        OPENSSH: lambda: openssh_get(file, scratch),
        "Landfall, the transfer alone": lambda: landfall_load(binary, file, scratch, 1, *stop),
        "Landfall, to Parquet": lambda: landfall_load(binary, file, scratch, rows),
    }
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(turns):
        for name, contender in contenders.items():
            runs[name].append(contender())
    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    megabytes = file.stat().st_size / 1e6
    print(f"{megabytes:.0f} MB, {rows:,} rows; medians of {turns} runs\n")
    print("| Client | Seconds | MB/s | Of OpenSSH's speed | Peak MiB |\n|---|--:|--:|--:|--:|")
    for name, seconds in medians.items():
        peak = max(run.peak_mib for run in runs[name])
        print(f"| {name} | {seconds:.2f} | {megabytes / seconds:.0f} | {medians[OPENSSH] / seconds:.0%} | {peak:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="where the copies are written, one at a time")
    parser.add_argument("--bytes", type=int, default=1_000_000_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["LANDFALL__CONNECTIONS__BENCH__PRIVATE_KEY"] = Path(variable("SFTP_KEY_FILE")).read_text()
    os.environ["LANDFALL__CONNECTIONS__BENCH__HOST_KEY"] = variable("SFTP_HOST_KEY")
    file = Path(variable("SFTP_ROOT")) / "bench.csv"
    rows = write_lines(file, arguments.bytes)
    with tempfile.TemporaryDirectory(dir=arguments.folder.resolve()) as scratch:
        compare(arguments.binary, file, Path(scratch), rows, arguments.runs)
    file.unlink()


if __name__ == "__main__":
    main()
