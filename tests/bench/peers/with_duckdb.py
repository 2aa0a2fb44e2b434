"""Turns CSV or JSON Lines into Parquet with DuckDB, and prints the seconds that it took."""

import json
import sys
import time

import duckdb

job = json.loads(sys.argv[1])
if job["source"].endswith(".jsonl"):
    reader, dialect = "read_json", "format = 'newline_delimited', records = true"
else:
    reader, dialect = "read_csv", "header = true, delim = ',', quote = '\"', escape = '\"'"
source = f"{reader}('{job['source']}', auto_detect = false, {dialect}, columns = {job['types']})"
connection = duckdb.connect(config={"preserve_insertion_order": False, "autoinstall_known_extensions": False})
connection.execute("SET enable_progress_bar = false")

started = time.perf_counter()
connection.execute(
    f"COPY (FROM {source}) TO '{job['target']}' (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false)"
)
print(time.perf_counter() - started)
