"""Loads CSV into PostgreSQL by dlt's fast path, Arrow batches sent with COPY, and prints the seconds that it took."""

import json
import os
import sys
import time

import dlt  # type: ignore[import-not-found, unused-ignore]
import pyarrow  # type: ignore[import-untyped, unused-ignore]
from pyarrow import csv

TYPES = {
    "BIGINT": pyarrow.int64(),
    "DECIMAL(18,2)": pyarrow.decimal128(18, 2),
    "DECIMAL(18,4)": pyarrow.decimal128(18, 4),
    "DATE": pyarrow.date32(),
    "TIMESTAMP": pyarrow.timestamp("us"),
    "BOOLEAN": pyarrow.bool_(),
    "TEXT": pyarrow.string(),
}

os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
job = json.loads(sys.argv[1])
types = {name: TYPES[kind] for name, kind in job["types"].items()}
without_zone = {name: {"timezone": False} for name, kind in job["types"].items() if kind == "TIMESTAMP"}
pipeline = dlt.pipeline("bench", destination=dlt.destinations.postgres(job["url"]), dataset_name="public")

started = time.perf_counter()
batches = csv.open_csv(job["source"], convert_options=csv.ConvertOptions(column_types=types, strings_can_be_null=True))
pipeline.run(iter(batches), table_name=job["table"], columns=without_zone, loader_file_format="csv")
print(time.perf_counter() - started)
