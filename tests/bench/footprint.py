"""Peak memory on each text format, at the usual size and at ten times it."""

from dataclasses import replace

import parquet
from contenders import race
from data import repeated
from inputs import Input, Inputs
from report import Report, Target
from setting import Setting

TIMES = 10
FORMATS = {
    "CSV": Inputs.mixed,
    "gzip CSV": Inputs.gzip,
    "JSON Lines": Inputs.flat_json,
    "fixed width": Inputs.fixed_width,
    "XML": Inputs.xml,
}
READ_BY_DUCKDB = "CSV", "gzip CSV", "JSON Lines"
HALF = Target("{:.1%} of its peak", 0.5, at_most=True)
# A longer run has more chances to fill every buffer at once, so even a flat peak rises a little.
FLAT = Target("{:.2f} times that peak", 1.2, at_most=True)


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def peak_memory(setting: Setting, report: Report) -> None:
    # In MiB, by format and by how many times the usual size the file has.
    ours: dict[tuple[str, int], float] = {}
    duckdb: dict[tuple[str, int], float] = {}

    def work(name: str, times: int) -> str:
        return f"Peak memory, {name}" + (f", at {times} times the size" if times > 1 else "")

    def load_once(name: str, source: Input) -> None:
        peers = parquet.peers(setting, source, "duckdb") if name in READ_BY_DUCKDB else []
        results = race([parquet.landfall(setting, source)[0], *peers], rounds=1)
        report.record(work(name, source.copies), source.size, results)
        for peaks, result in zip((ours, duckdb), results, strict=False):
            peaks[name, source.copies] = result.peak_mib

    for name, read in FORMATS.items():
        source = read(setting.inputs)
        source.read_into_cache()
        load_once(name, source)
        if setting.tenfold:
            with repeated(source.path, TIMES, setting.scratch) as path:
                load_once(name, replace(source, path=path, copies=TIMES))

        yardstick = name if name in READ_BY_DUCKDB else "CSV"
        for times in 1, TIMES:
            share = ratio(ours.get((name, times)), duckdb.get((yardstick, times)))
            report.judge(work(name, times), f"DuckDB on {yardstick}", share, HALF)
        growth = ratio(ours.get((name, TIMES)), ours[name, 1])
        report.judge(work(name, TIMES), "Our own peak at the usual size", growth, FLAT)
