"""Loads hostile and awkward files under a cap on memory and on time, at the usual size and at ten times it."""

import argparse
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import hostile

BUDGET_MIB = 64
SIZES = 1, 10
POLL_SECONDS = 0.005
NUMERIC_ID = 'columns = { id = { type = "integer" } }\n'
TOLERANT = NUMERIC_ID + 'max_rejects = "100%"\n'
GROK = 'format = { type = "log", pattern = "^(?<run>(?:a+(?=a?))+)b$" }\n'


@dataclass(frozen=True)
class Case:
    name: str
    write: hostile.Writer
    refusal: str | None = None
    """The files must fail with this in their message. Without it they must load."""
    keys: str = ""
    sources: int = 1
    """This many sources read the same files at once, each into a sink of its own."""
    seconds: float = 60
    refused_from: int = 1
    """At a smaller multiple of the usual size than this, the files must load."""

    def refusal_at(self, times: int) -> str | None:
        return self.refusal if times >= self.refused_from else None


CASES = [
    Case("ods", hostile.repeating_ods, "raise limits.expansion", refused_from=10),
    Case("xlsx-strings", hostile.huge_strings, "raise runtime.memory"),
    Case("xlsx-at-once", hostile.large_strings, sources=4),
    Case("xlsx-formulas", hostile.shared_formulas),
    Case("xlsb-record", hostile.huge_xlsb_record, "raise runtime.memory"),
    Case("long-csv", hostile.long_csv(3)),
    Case("long-json", hostile.long_json(3)),
    Case("long-xml", hostile.long_xml(3)),
    Case("longest-csv", hostile.long_csv(15), "raise runtime.memory"),
    Case("longest-json", hostile.long_json(15), "raise runtime.memory"),
    Case("longest-xml", hostile.long_xml(15), "raise runtime.memory"),
    Case("rejects", hostile.rejects, keys=TOLERANT),
    Case("long-rejects", hostile.long_rejects, keys=TOLERANT),
    Case("failing-files", hostile.failing_files, "max_rejects", NUMERIC_ID),
    Case("grok", hostile.backtracking_log, "raise format.max_slow_records", GROK),
    Case("bomb", hostile.bomb, "raise limits.expansion", seconds=5),
    Case("zipped-bomb", hostile.zipped_bomb, "raise limits.expansion", seconds=5),
    Case("late-bomb", hostile.late_bomb(256 << 10), "raise limits.expansion", seconds=5),
    Case("later-bomb", hostile.late_bomb(2 << 20), "raise limits.expansion", seconds=5),
]


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    peak_mib: float
    seconds: float


def peak_mib(pid: int) -> float:
    """A process that has just ended no longer has the figure."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def run_capped(binary: Path, folder: Path, cap_mib: float, cap_seconds: float) -> Run:
    """Makes one pass with the config in `folder`, and kills it as soon as it is past a cap."""
    log = folder / "log"
    peak = 0.0
    started = time.perf_counter()
    with log.open("w") as file:
        process = subprocess.Popen([binary, "run", "--once"], cwd=folder, stdout=file, stderr=file)
    while process.poll() is None:
        peak = max(peak, peak_mib(process.pid))
        if peak > cap_mib or time.perf_counter() - started > cap_seconds:
            process.kill()
        time.sleep(POLL_SECONDS)
    return Run(process.returncode, log.read_text(), peak, time.perf_counter() - started)


def prepare(folder: Path, case: Case, times: int) -> None:
    """Every case has a healthy source beside it, which must load whatever becomes of the others."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in "in", "healthy":
        (folder / name).mkdir(parents=True)
    (folder / "healthy/orders.csv").write_bytes(hostile.honest_lines(64 << 10))
    case.write(folder / "in", times)

    def lane(name: str, url: str, keys: str) -> str:
        sink = f'[sinks.{name}]\ntype = "parquet"\nurl = "out/{name}"\n'
        return f'{sink}[sources.{name}]\nurl = "{url}"\nsinks = ["{name}"]\nsettle = "0s"\n{keys}'

    lanes = [lane(f"s{n}", "in", case.keys) for n in range(case.sources)]
    runtime = f'[runtime]\nmemory = "{BUDGET_MIB}MiB"\n'
    (folder / "landfall.toml").write_text("".join([runtime, *lanes, lane("healthy", "healthy", "")]))


def fault(case: Case, times: int, run: Run, folder: Path, cap_mib: float, cap_seconds: float) -> str | None:
    def has_landed(name: str) -> bool:
        return any(folder.glob(f"out/{name}/{name}/*.parquet"))

    if run.peak_mib > cap_mib:
        return "past the cap on memory"
    if run.seconds > cap_seconds:
        return "past the cap on time"
    if not has_landed("healthy"):
        return "the healthy source did not load"
    landed = [has_landed(f"s{n}") for n in range(case.sources)]
    refusal = case.refusal_at(times)
    if refusal is None:
        return None if run.status == 0 and all(landed) else "not loaded"
    return None if run.status > 0 and refusal in run.output and not any(landed) else "not refused as expected"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="where the files are written, one case at a time")
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES])
    parser.add_argument("--times", nargs="+", type=int, default=SIZES, help="multiples of the usual size")
    parser.add_argument("--slower", type=float, default=1, help="multiplies the cap on time, for a slow machine")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    folder = arguments.folder / "bounds"

    prepare(folder, Case("idle", lambda _folder, _times: None), 1)
    own_mib = run_capped(binary, folder, float("inf"), 60).peak_mib
    cap_mib = own_mib + BUDGET_MIB
    print(f"The program takes {own_mib:.0f} MiB for one small file, and the cap is {cap_mib:.0f} MiB.\n")
    print("| Case | Size | KB | Outcome | Peak MiB | Seconds |\n|---|--:|--:|---|--:|--:|")
    faults = 0
    for case in CASES:
        if arguments.only and case.name not in arguments.only:
            continue
        for times in arguments.times:
            prepare(folder, case, times)
            kilobytes = sum(file.stat().st_size for file in folder.glob("in/*")) / 1000
            cap_seconds = case.seconds * arguments.slower
            run = run_capped(binary, folder, cap_mib, cap_seconds)
            found = fault(case, times, run, folder, cap_mib, cap_seconds)
            outcome = f"**{found}**" if found else "refused" if case.refusal_at(times) else "loaded"
            figures = f"{run.peak_mib:.0f} | {run.seconds:.1f}"
            print(f"| {case.name} | {times} | {kilobytes:,.0f} | {outcome} | {figures} |", flush=True)
            if found:
                faults += 1
                print(run.output[-400:], flush=True)
    shutil.rmtree(folder)
    if faults:
        raise SystemExit(f"{faults} of the runs broke a bound")


if __name__ == "__main__":
    main()
