"""How a program is timed, and how several are timed against each other."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

# A child's peak memory starts at that of the process which forked it, so a bare interpreter does the forking.
MEASURE_SCRIPT = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float


def measure(command: list[str], environment: dict[str, str] | None = None) -> tuple[Run, str]:
    """Runs a command to its end, and returns its figures and its standard output."""
    os.sync()  # What the run before left unwritten must not be charged to this one.
    with tempfile.NamedTemporaryFile("r") as figures:
        measured = [sys.executable, "-S", "-c", MEASURE_SCRIPT, figures.name, *command]
        done = subprocess.run(
            measured, capture_output=True, text=True, check=False, env=os.environ | (environment or {})
        )
        if done.returncode != 0:
            raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
        return Run(*map(float, figures.read().split())), done.stdout


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    """For a command that is not timed."""
    return subprocess.check_output(command, text=True, env=os.environ | (environment or {})).strip()


def measure_without_start_up(command: list[str], idle: list[str], environment: dict[str, str] | None = None) -> Run:
    """`idle` starts the same program and has it do nothing. Its first run may have to fetch the program from disk."""
    start_up = min(measure(idle, environment)[0].seconds for _ in range(2))
    run, _ = measure(command, environment)
    # On a tiny input, the noise in the start-up can exceed the work.
    return Run(max(run.seconds - start_up, 0.001), run.peak_mib)


def measure_script(peer: str, job: dict[str, object], environment: dict[str, str] | None = None) -> Run:
    """A library has a process of its own for the sake of its peak memory, and times itself after its start-up."""
    script = Path(__file__).parent / "peers" / f"with_{peer}.py"
    run, seconds = measure([sys.executable, "-B", str(script), json.dumps(job)], environment)
    return Run(float(seconds), run.peak_mib)


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], Run]
    """Does the work once, from nothing."""
    verify: Callable[[], int]
    """Ends the benchmark unless the last run wrote the right rows, and returns their size in bytes."""
    runs_once: bool = False


@dataclass(frozen=True)
class Result:
    name: str
    runs: int
    seconds: float
    peak_mib: float
    output_bytes: int


def race(contenders: list[Contender], rounds: int) -> list[Result]:
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    runs: list[list[Run]] = [[] for _ in contenders]
    sizes = []
    for number in range(rounds):
        for contender, its in zip(contenders, runs, strict=True):
            if number == 0 or not contender.runs_once:
                its.append(contender.run())
            if number == 0:
                sizes.append(contender.verify())
    return [
        Result(contender.name, len(its), median(run.seconds for run in its), max(run.peak_mib for run in its), size)
        for contender, its, size in zip(contenders, runs, sizes, strict=True)
    ]
