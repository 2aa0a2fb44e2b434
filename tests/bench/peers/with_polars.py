"""Does one job of the benchmark with Polars, and prints the seconds that it took."""

import json
import sys
import time
from typing import Any

import fastexcel  # type: ignore[import-not-found, unused-ignore]
import polars  # type: ignore[import-not-found, unused-ignore]

# The type in Polars, and the one in which fastexcel reads such cells.
TYPES: dict[str, tuple[Any, str]] = {
    "BIGINT": (polars.Int64, "int"),
    "DOUBLE": (polars.Float64, "float"),
    "DECIMAL(18,1)": (polars.Decimal(18, 1), "float"),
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
match job["reader"]:
    case "xlsx":
        cell_types = {name: TYPES[kind][1] for name, kind in job["types"].items()}
        rows = polars.DataFrame(fastexcel.read_excel(source).load_sheet(0, dtypes=cell_types)).lazy().cast(schema)
    case "jsonl":
        # It cannot read a JSON number as a decimal.
        floats = {name: polars.Float64 for name, kind in schema.items() if kind.is_decimal()}
        rows = polars.scan_ndjson(source, schema=schema | floats).cast(schema)
    case "european":
        dates = {"ordered_on": polars.String, "updated_at": polars.String}
        rows = polars.scan_csv(source, schema=schema | dates, separator=";", decimal_comma=True).with_columns(
            polars.col("ordered_on").str.to_date("%d.%m.%Y"),
            polars.col("updated_at").str.to_datetime("%d.%m.%Y %H:%M:%S", time_unit="us"),
        )
    case "parquet":
        rows = polars.scan_parquet(source)
    case "avro":
        rows = polars.read_avro(source).lazy()
    case "log":
        lines = polars.scan_csv(
            source, has_header=False, separator="\t", quote_char=None, schema={"line": polars.String}
        )
        fields = polars.col("line").str.extract_groups(job["log_pattern"]).struct.rename_fields(list(schema))
        rows = lines.select(fields).unnest("line").cast(schema)
    case _:
        rows = polars.scan_csv(source, schema=schema)

target = f"{job['folder']}/part.{job['writer']}"
if job["writer"] == "jsonl":
    rows.sink_ndjson(target, maintain_order=False, engine="streaming")
else:
    parts = polars.PartitionBy(job["folder"], key=job["partition_by"]) if "partition_by" in job else target
    rows.sink_parquet(parts, compression="snappy", maintain_order=False, engine="streaming")
print(time.perf_counter() - started)
