"""Each SQL block is run on what Landfall has written."""

import contextlib

import completion
import duckdb
import manual
import pytest
from samples import ORDERS
from scratch import rerooted

INDEX = manual.find("docs/sinks/databases.md", "CREATE INDEX")
MOVE = manual.find("docs/sinks/databases.md", "CREATE SCHEMA")
JOIN = manual.find("docs/formats/fixed_width.md", "SELECT company")
READ = manual.find("docs/sinks/lakes.md", "orders/**/*.parquet")
# binary_files.py makes the sample of its page with it.
WRITE_PARQUET = manual.find("docs/formats/parquet.md", "COPY (")


def load(scratch, sink, files, **keys):
    source = {"url": "inbox", "sinks": ["out"], "settle": "0s", **keys}
    scratch.write({"landfall.toml": completion.toml({"sinks": {"out": sink}, "sources": {"orders": source}})})
    scratch.write({f"inbox/{name}": content for name, content in files.items()})
    scratch.run("landfall run --once")


def psql(scratch, sql):
    scratch.write({"script.sql": sql})
    return scratch.run("psql -At -v ON_ERROR_STOP=1 -f script.sql shop")


def test_each_sql_block_has_a_test():
    assert set(manual.of_kind("sql")) == {INDEX, MOVE, JOIN, READ, WRITE_PARQUET}


def test_the_index_serves_the_taking_out_of_a_file(scratch):
    load(scratch, completion.SQLITE, {"a.csv": ORDERS})
    scratch.rows("warehouse.db", INDEX.text)
    assert "INDEX" in str(scratch.rows("warehouse.db", "EXPLAIN QUERY PLAN DELETE FROM orders WHERE _file_id = 1"))


def test_a_sink_whose_bookkeeping_was_moved_still_knows_its_files(scratch, postgres):
    sink = {"type": "postgres", "url": "${DATABASE_URL}", "schema": "landing"}
    load(scratch, sink, {"a.csv": ORDERS + "2,1.00\n3,1.00,too many\n"})
    psql(scratch, MOVE.text)
    load(scratch, sink | {"meta_schema": "landfall"}, {"b.csv": "order_id,amount\n4,1.00\n"})
    assert psql(scratch, "SELECT order_id FROM landing.orders ORDER BY 1") == "1\n2\n4\n"
    scratch.run("landfall verify")


def test_the_join_gives_each_entry_its_batch(scratch):
    config = completion.local(manual.find(JOIN.page, "[sources.pay").text)
    scratch.write({"landfall.toml": completion.toml(config), "inbox/a.txt": manual.find(JOIN.page, "5ACME").text})
    scratch.run("landfall run --once")
    joined = [{"company": "ACME", "payee": "Ann"}, {"company": "ACME", "payee": "Bob"}]
    assert scratch.rows("warehouse.db", JOIN.text) == joined


@pytest.mark.parametrize("keys", [{}, {"partition_by": ["region", "day"]}], ids=["flat", "partitioned"])
def test_duckdb_reads_a_lake_whose_table_has_gained_a_column(keys, scratch):
    lake = {"type": "parquet", "url": "data/lake"}
    load(scratch, lake, {"a.csv": "id,region,day\n1,EMEA,2026-03-04\n"}, **keys)
    load(scratch, lake, {"b.csv": "id,region,day,note\n2,APAC,2026-03-05,new\n"}, **keys)
    with contextlib.chdir(scratch.folder):
        result = duckdb.connect().execute(rerooted(READ.text))
        rows = [dict(zip((name for name, *_ in result.description), row, strict=True)) for row in result.fetchall()]
    assert {row["region"]: row["note"] for row in rows} == {"EMEA": None, "APAC": "new"}
