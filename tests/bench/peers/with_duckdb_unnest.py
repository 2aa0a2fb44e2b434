"""Makes Parquet tables of orders, items and taxes with DuckDB, and prints the seconds that it took."""

import json
import sys
import time

import duckdb

TAX = "STRUCT(kind TEXT, rate DECIMAL(18,3))"
ITEM = f"STRUCT(sku TEXT, quantity BIGINT, price DECIMAL(18,2), taxes {TAX}[])"
COLUMNS = {"id": "BIGINT", "customer": "TEXT", "day": "DATE", "status": "TEXT", "items": f"{ITEM}[]"}

job = json.loads(sys.argv[1])
connection = duckdb.connect(config={"preserve_insertion_order": False, "autoinstall_known_extensions": False})
connection.execute("SET enable_progress_bar = false")
orders = f"read_json('{job['source']}', auto_detect = false, columns = {COLUMNS}, format = 'newline_delimited')"

started = time.perf_counter()
# It can read the file once and hold it, or read it for each table. The order's own key serves as its id.
if job["holds"]:
    connection.execute(f"CREATE TEMP TABLE orders AS FROM {orders}")
    orders = "orders"
items = f"(SELECT id, unnest(items, max_depth := 2), generate_subscripts(items, 1) AS _position FROM {orders})"
taxes = f"""(
    SELECT hash(id, _position) AS _parent_id, unnest(taxes, max_depth := 2), generate_subscripts(taxes, 1) AS place
    FROM {items})"""
tables = {
    "orders": f"id, customer, day, status, id AS _id FROM {orders}",
    "orders_items": f"sku, quantity, price, hash(id, _position) AS _id, id AS _parent_id, _position FROM {items}",
    "orders_items_taxes": f"kind, rate, hash(_parent_id, place) AS _id, _parent_id, place AS _position FROM {taxes}",
}
for table, rows in tables.items():
    options = "FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false"
    connection.execute(f"COPY (SELECT {rows}) TO '{job['folder']}/{table}/part.parquet' ({options})")
print(time.perf_counter() - started)
