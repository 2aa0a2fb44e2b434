"""Does one job of the benchmark with DuckDB, and prints the seconds that it took."""

import json
import sys
import time

import duckdb

job = json.loads(sys.argv[1])
path, types = f"'{job['source']}'", job["types"]
typed = f"{path}, auto_detect = false, columns = {types}"
quoting = """header = true, quote = '"', escape = '"'"""
european = "delim = ';', decimal_separator = ',', dateformat = '%d.%m.%Y', timestampformat = '%d.%m.%Y %H:%M:%S'"
lines = (
    f"read_csv({path}, auto_detect = false, header = false, delim = e'\\t', quote = '', columns = {{'line': 'TEXT'}})"
)
fields = f"SELECT regexp_extract(line, '{job['log_pattern']}', {list(types)}) AS fields FROM {lines}"
casts = ", ".join(f"CAST(fields.{name} AS {kind}) AS {name}" for name, kind in types.items())
rows = {
    "csv": f"FROM read_csv({typed}, {quoting}, delim = ',')",
    "european": f"FROM read_csv({typed}, {quoting}, {european})",
    "jsonl": f"FROM read_json({typed}, format = 'newline_delimited', records = true)",
    "parquet": f"FROM read_parquet({path})",
    "log": f"SELECT {casts} FROM ({fields})",
}[job["reader"]]
if job.get("derives"):
    derived = "CAST(round(price * 1.19, 2) AS DECIMAL(18,2)) AS gross, sha256(sku) AS sku_hash"
    rows = f"SELECT *, {derived} {rows} WHERE status <> 'returned'"

target = f"{job['folder']}/part.{job['writer']}"
options = "FORMAT json" if job["writer"] == "jsonl" else "FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false"
if "partition_by" in job:
    target, options = job["folder"], f"{options}, PARTITION_BY ({job['partition_by']})"
connection = duckdb.connect(config={"preserve_insertion_order": False, "autoinstall_known_extensions": False})
connection.execute("SET enable_progress_bar = false")

started = time.perf_counter()
connection.execute(f"COPY ({rows}) TO '{target}' ({options})")
print(time.perf_counter() - started)
