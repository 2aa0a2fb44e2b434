"""Turns CSV, JSON Lines or xlsx into Parquet with Polars, and prints the seconds that it took."""

import json
import sys
import time

import fastexcel  # type: ignore[import-not-found, unused-ignore]
import polars  # type: ignore[import-not-found, unused-ignore]

# The type in Polars, and the one in which fastexcel reads such cells.
TYPES = {
    "BIGINT": (polars.Int64, "int"),
    "DECIMAL(18,2)": (polars.Decimal(18, 2), "float"),
    "DECIMAL(18,4)": (polars.Decimal(18, 4), "float"),
    "DATE": (polars.Date, "date"),
    "TIMESTAMP": (polars.Datetime("us"), "datetime"),
    "BOOLEAN": (polars.Boolean, "boolean"),
    "TEXT": (polars.String, "string"),
    "JSON": (polars.String, "string"),
}

job = json.loads(sys.argv[1])
source, schema = job["source"], {name: TYPES[kind][0] for name, kind in job["types"].items()}
polars.LazyFrame({"starts_the_threads": [1]}).collect(engine="streaming")

started = time.perf_counter()
if source.endswith(".xlsx"):
    cell_types = {name: TYPES[kind][1] for name, kind in job["types"].items()}
    rows = polars.DataFrame(fastexcel.read_excel(source).load_sheet(0, dtypes=cell_types)).lazy().cast(schema)
elif source.endswith(".jsonl"):
    # It cannot read a JSON number as a decimal.
    floats = {name: polars.Float64 for name, kind in schema.items() if kind.is_decimal()}
    rows = polars.scan_ndjson(source, schema=schema | floats).cast(schema)
else:
    rows = polars.scan_csv(source, schema=schema)
rows.sink_parquet(job["target"], compression="snappy", maintain_order=False, engine="streaming")
print(time.perf_counter() - started)
