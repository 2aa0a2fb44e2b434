"""Turns CSV or JSON Lines into Parquet with chDB, and prints the seconds that it took."""

import json
import sys
import time

from chdb.session import Session  # type: ignore[import-not-found, import-untyped, unused-ignore]

TYPES = {
    "BIGINT": "Int64",
    "DECIMAL(18,2)": "Decimal(18,2)",
    "DECIMAL(18,4)": "Decimal(18,4)",
    "DATE": "Date32",
    "TIMESTAMP": "DateTime64(6, 'UTC')",
    "BOOLEAN": "Bool",
    "TEXT": "String",
    "JSON": "String",
}
SETTINGS = {
    "date_time_input_format": "basic",
    "input_format_csv_detect_header": 0,
    "output_format_parquet_compression_method": "snappy",
    "output_format_parquet_write_bloom_filter": 0,
    "output_format_parquet_write_checksums": 0,
    "output_format_parquet_write_page_index": 0,
}

job = json.loads(sys.argv[1])
structure = ", ".join(
    f"{name} Nullable({TYPES[kind]})" if name in job["nullable"] else f"{name} {TYPES[kind]}"
    for name, kind in job["types"].items()
)
source = (
    f"file('{job['source']}', {'JSONEachRow' if job['source'].endswith('.jsonl') else 'CSVWithNames'}, $${structure}$$)"
)
session = Session()
session.query(f"SET {', '.join(f'{name} = {value!r}' for name, value in SETTINGS.items())}")

started = time.perf_counter()
session.query(f"INSERT INTO FUNCTION file('{job['target']}', Parquet, $${structure}$$) SELECT * FROM {source}")
print(time.perf_counter() - started)
session.close()
