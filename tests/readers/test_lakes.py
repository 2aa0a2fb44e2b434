"""Other programs read what Landfall has written. Run by tests/readers/run, which provides MinIO."""

import datetime as dt
import json
import os
import subprocess
import time
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder
from deltalake.transaction import AddAction

ROW = {
    "id": ("1", 1, pa.int64(), "BIGINT"),
    "zip": ("007", "007", pa.string(), "VARCHAR"),
    "price": ("-12.50", Decimal("-12.50"), pa.decimal128(9, 2), "DECIMAL(9,2)"),
    "big": ("12345678901234567890", Decimal(12345678901234567890), pa.decimal128(38, 0), "DECIMAL(38,0)"),
    "ratio": ("1.5e3", 1500.0, pa.float64(), "DOUBLE"),
    "paid": ("true", True, pa.bool_(), "BOOLEAN"),
    "day": ("2026-03-04", dt.date(2026, 3, 4), pa.date32(), "DATE"),
    "clock": ("05:06:07", "05:06:07", pa.string(), "VARCHAR"),
    "local": ("2026-03-04 05:06:07.000001", dt.datetime(2026, 3, 4, 5, 6, 7, 1), pa.timestamp("us"), "TIMESTAMP"),
    "at": (
        "2026-03-04T07:06:07+02:00",
        dt.datetime(2026, 3, 4, 5, 6, 7, tzinfo=dt.UTC),
        pa.timestamp("us", "UTC"),
        "TIMESTAMP WITH TIME ZONE",
    ),
}
EVERY_TYPE = ",".join(ROW) + "\n" + ",".join(text for text, *_ in ROW.values()) + "\n"
DECLARED = (
    "columns = { price.type = 'decimal(9,2)', big.type = 'decimal(38,0)', ratio.type = 'float', clock.type = 'time' }"
)


class Site:
    """A folder whose source loads `in/` into the table `t` of a lake."""

    def __init__(self, folder, place):
        self.folder, self.url, self.connection, self.options = folder, str(folder / "lake"), "", {}
        (folder / "in").mkdir()
        if place == "minio":
            keys = {
                "endpoint": os.environ["LANDFALL_TEST_S3_ENDPOINT"],
                "access_key_id": os.environ["LANDFALL_TEST_S3_KEY_ID"],
                "secret_access_key": os.environ["LANDFALL_TEST_S3_SECRET"],
                "region": "us-east-1",
                "allow_http": "true",
            }
            self.url = f"s3://{os.environ['LANDFALL_TEST_S3_BUCKET']}/{uuid.uuid4()}"
            self.options = {f"aws_{key}": value for key, value in keys.items()}
            self.connection = "connection = 's3'\n[connections.s3]\n" + "".join(
                f"{k} = '{v}'\n" for k, v in keys.items()
            )

    def configure(self, kind, keys="", sink_keys=""):
        sink = f"[sinks.out]\ntype = '{kind}'\nurl = '{self.url}'\n{sink_keys}\n{self.connection}"
        source = f"[sources.t]\nurl = 'in'\nsinks = ['out']\nsettle = '0s'\nsingle_schema = true\n{keys}"
        (self.folder / "landfall.toml").write_text(f"{sink}\n{source}")

    def run(self, *arguments):
        subprocess.run([os.environ["LANDFALL_BINARY"], *arguments], cwd=self.folder, check=True)

    def load(self, **files):
        for name, text in files.items():
            (self.folder / "in" / name).write_text(text)
        self.run("run", "--once")

    def table(self, **keys):
        return DeltaTable(f"{self.url}/t", storage_options=self.options, **keys)

    def rows(self, *columns, where="true", **keys):
        query = QueryBuilder().register("t", self.table(**keys))
        names = ", ".join(f'"{column}"' for column in columns)
        found = pa.table(query.execute(f"SELECT {names} FROM t WHERE {where} ORDER BY id").read_all())
        return [tuple(row.values()) for row in found.to_pylist()]


@pytest.fixture(params=["local", "minio"])
def site(request, tmp_path):
    return Site(tmp_path, request.param)


@pytest.fixture
def local(tmp_path):
    return Site(tmp_path, "local")


def test_deltalake_follows_appends_a_new_column_a_replace_an_undo_and_a_checkpoint(site):
    site.configure("delta", "on_change = 'replace'")
    site.load(a="id,n\n1,10\n", b="id,n\n2,20\n")
    site.load(c="id,n\n3,30\n")
    assert site.rows("id", "n") == [(1, 10), (2, 20), (3, 30)]
    assert (site.table().protocol().min_reader_version, site.table().protocol().min_writer_version) == (1, 2)
    site.load(d="id,n,note\n4,40.5,new\n")
    assert site.rows("n", "note") == [(10, None), (20, None), (30, None), (Decimal("40.5"), "new")]
    site.load(a="id,n\n5,50\n")
    assert site.rows("id") == [(2,), (3,), (4,), (5,)]
    site.run("undo", "t", "c")
    assert site.rows("id") == [(2,), (4,), (5,)]
    for number in range(6, 13):
        site.load(**{f"e{number}": f"id,n\n{number},0\n"})
    site.run("undo", "t", "b")
    assert site.table().version() > 10
    assert site.rows("id") == [(number,) for number in range(4, 13)]
    assert site.rows("id", "n", version=1) == [(1, 10), (2, 20), (3, 30)]

    # With the earlier versions gone, only the checkpoint can say what the table holds.
    table = site.table()
    table.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    table.cleanup_metadata()
    with pytest.raises(Exception, match=r"(?i)version|log"):
        site.table(version=1)
    site.load(f="id,n\n13,0\n")
    assert site.rows("id") == [(number,) for number in range(4, 14)]
    site.run("verify")


def test_deltalake_reads_every_type_and_its_statistics_hide_no_row(site):
    site.configure("delta", DECLARED)
    site.load(a=EVERY_TYPE)
    expected = {name: value for name, (_, value, *_) in ROW.items()}
    assert site.rows(*ROW) == [tuple(expected.values())]
    for name, value in expected.items():
        assert site.table().to_pyarrow_dataset().count_rows(filter=pc.field(name) == value) == 1, name
    statistics = pa.table(site.table().get_add_actions(flatten=True)).to_pylist()[0]
    assert (statistics["num_records"], statistics["min.id"], statistics["max.zip"]) == (1, 1, "007")


def test_deltalake_reads_partitions_and_an_overwrite(site):
    site.configure("delta", "partition_by = ['shop', 'day', 'local', 'at']\nwrite = 'overwrite'")
    times = "2026-03-04,2026-03-04 05:06:07,2026-03-04T05:06:07Z"
    site.load(a=f"id,shop,day,local,at\n1,007,{times}\n")
    site.load(b=f"id,shop,day,local,at\n2,50% a/b é,{times}\n3,,,,\n")
    moment = dt.datetime(2026, 3, 4, 5, 6, 7)
    expected = [("50% a/b é", moment.date(), moment, moment.replace(tzinfo=dt.UTC)), (None,) * 4]
    assert site.rows("shop", "day", "local", "at") == expected
    assert site.rows("id", where="shop = '50% a/b é'") == [(2,)]
    assert site.rows("shop", version=0) == [("007",)]


def test_rows_can_be_undone_after_another_program_has_compacted_them(local):
    local.configure("delta", "partition_by = 'shop'")
    for number in range(3):
        local.load(**{f"f{number}": f"id,shop,price,at\n{number},a b,1.50,2026-03-04T05:06:07Z\n"})
    local.table().optimize.compact()
    local.table().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    local.run("undo", "t", "f1")
    assert local.rows("id", "shop") == [(0, "a b"), (2, "a b")]
    local.run("verify")


def test_a_replacement_is_published_after_a_compaction_that_came_between_its_receipt_and_the_log(local):
    local.configure("delta", "partition_by = 'shop'\non_change = 'replace'")
    local.load(f0="id,shop\n0,a\n", f1="id,shop\n1,a\n")
    local.load(f2="id,shop\n2,a\n")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(subprocess.CalledProcessError):
        patch.setenv("LANDFALL_FAULT", "sink-committed=kill")
        local.load(f1="id,shop\n11,a\n")
    assert local.table().optimize.compact()["numFilesRemoved"] > 1
    assert local.rows("id") == [(0,), (1,), (2,)]
    local.load(f3="id,shop\n3,a\n")
    assert local.rows("id", "shop") == [(0, "a"), (2, "a"), (3, "a"), (11, "a")]
    local.run("verify")


def test_a_column_widens_after_a_compaction_and_again_after_a_restore(local):
    local.configure("delta", "partition_by = 'shop'")
    for number in range(2):
        local.load(**{f"f{number}": f"id,shop,n\n{number},a,5\n"})
    local.table().optimize.compact()
    local.load(wider="id,shop,n,note\n2,a,6.5,x\n")
    assert local.rows("n") == [(5,), (5,), (Decimal("6.5"),)]
    local.table().restore(1)
    local.load(later="id,shop,n,note\n3,a,7.5,y\n")
    assert local.rows("n", "note") == [(5, None), (5, None), (Decimal("7.5"), "y")]


def test_deltalake_reads_nested_values(local):
    local.configure("delta")
    row = {"id": 1, "tags": ["a"], "home": {"zip": "007", "opens": dt.time(9)}, "odd": {"a b": 1}}
    pq.write_table(pa.Table.from_pylist([row]), local.folder / "in" / "a.parquet")
    local.load(b='{"id": 2, "doc": {"a": [1]}}')
    [(tags, home, odd, _), (*_, doc)] = local.rows("tags", "home", "odd", "doc")
    assert (tags, home) == (["a"], {"zip": "007", "opens": "09:00:00"})
    assert (json.loads(odd), json.loads(doc)) == ({"a b": 1}, {"a": [1]})


def test_pyarrow_and_duckdb_read_parquet_with_the_right_types(local):
    local.configure("parquet", DECLARED)
    local.load(a=EVERY_TYPE)
    relation = duckdb.sql(f"SELECT * FROM '{local.url}/t/*.parquet'")
    by_duckdb = dict(zip(relation.columns, map(str, relation.types), strict=True))
    table, through_duckdb = pq.read_table(f"{local.url}/t"), pa.table(relation)
    for name, (_, value, arrow_type, duckdb_type) in ROW.items():
        assert (table[name].type, by_duckdb[name]) == (arrow_type, duckdb_type), name
        assert table[name].to_pylist() == through_duckdb[name].to_pylist() == [value], name


def read_on_defaults(folder, *columns):
    """Gives the rows by `id`, if pandas, Polars and DuckDB agree on them."""
    tables = [
        pa.Table.from_pandas(pd.read_parquet(folder)),
        pl.read_parquet(folder).to_arrow(),
        pa.table(duckdb.sql(f"SELECT * FROM '{folder}/**/*.parquet'")),
    ]
    first, *others = (sorted(zip(*(table[name].to_pylist() for name in columns), strict=True)) for table in tables)
    assert others == [first, first]
    return first


@pytest.mark.parametrize("keys", ["", "partition_by = 'shop'"])
def test_pandas_polars_and_duckdb_read_every_column_after_new_ones_a_compaction_and_an_undo(local, keys):
    local.configure("parquet", keys)
    local.load(a="id,shop\n1,north\n2,a b\n")
    local.load(b="id,shop,note\n3,north,new\n")
    local.load(c="id,shop,note,more\n4,south,,x\n")
    expected = [(1, "north", None, None), (2, "a b", None, None), (3, "north", "new", None), (4, "south", None, "x")]
    assert read_on_defaults(f"{local.url}/t", "id", "shop", "note", "more") == expected
    local.run("compact")
    local.run("undo", "t", "a")
    assert read_on_defaults(f"{local.url}/t", "id", "shop", "note", "more") == expected[2:]


def test_a_table_keeps_the_storage_that_it_was_made_with(local):
    keys = "partition_by = 'shop'\ncolumns.clock.type = 'time'"
    local.configure("parquet", keys, "keep_partition_columns = true\nkeep_time_type = true\nplain_encodings = true")
    local.load(a="id,shop,clock\n" + "".join(f"{n},007,05:06:07\n" for n in range(2000)))
    [part] = Path(local.url).glob("t/*/*.parquet")
    assert "DELTA_BINARY_PACKED" not in pq.ParquetFile(part).metadata.row_group(0).column(0).encodings
    local.configure("parquet", keys)
    local.load(b="id,shop,clock\n-1,007,05:06:07\n")
    table = pq.read_table(f"{local.url}/t", partitioning=None)
    assert (set(table["shop"].to_pylist()), set(table["clock"].to_pylist())) == ({"007"}, {dt.time(5, 6, 7)})


def test_the_bounds_of_floats_are_in_the_order_that_every_reader_knows(local):
    local.configure("parquet", "columns.ratio.type = 'float'\naudit = 'none'")
    local.load(a="ratio\n1.5\n-2\n")
    [part] = Path(local.url).glob("t/*.parquet")
    # In the footer's Thrift, a list of one order whose field 1 is set: the order of the type.
    assert part.read_bytes()[-13:-8] == bytes([0x1C, 0x1C, 0, 0, 0])
    statistics = pq.ParquetFile(part).metadata.row_group(0).column(0).statistics
    assert (statistics.min, statistics.max) == (-2, 1.5)


def test_deltalake_follows_our_compaction(site):
    site.configure("delta", "partition_by = 'shop'")
    for number in range(4):
        site.load(**{f"f{number}": f"id,shop\n{number},s{number % 2}\n"})
    site.run("compact")
    assert (len(site.table().file_uris()), next(site.table().history())["operation"]) == (2, "OPTIMIZE")
    assert site.rows("id", "shop") == [(0, "s0"), (1, "s1"), (2, "s0"), (3, "s1")]
    assert site.rows("id", version=1) == [(0,), (1,)]


def age(folder, days):
    for path in Path(folder).rglob("*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_undone_rows_and_old_versions_leave_the_disk_after_their_retention(local):
    local.configure("delta")
    for number in range(12):
        local.load(**{f"f{number}": f"id\n{number}\n"})
    local.run("undo", "t", "f3")
    folder = Path(local.url) / "t"
    (folder / "notes.parquet").write_text("ours")

    def on_disk():
        return {id_ for part in folder.glob("part-*") for id_ in pq.read_table(part)["id"].to_pylist()}

    # The parts are old, but their removal is not.
    age(folder, 8)
    local.run("compact")
    assert 3 in on_disk() and len(local.rows("id", version=5)) == 6

    local.table().alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    age(folder, 31)
    local.run("compact")
    assert on_disk() == set(range(12)) - {3} and (folder / "notes.parquet").exists()
    assert min(path.name for path in folder.glob("_delta_log/*.json")) == f"{10:020}.json"
    local.load(last="id\n12\n")
    assert local.rows("id") == [(number,) for number in range(13) if number != 3]
    local.run("verify")


def test_a_receipt_is_not_published_again_when_transactions_expire(local):
    local.configure("delta")
    local.load(a="id\n1\n")
    local.load(b="id\n2\n")
    local.table().alter.set_table_properties({"delta.setTransactionRetentionDuration": "interval 0 seconds"})
    local.table().optimize.compact()
    local.table().create_checkpoint()
    local.load(c="id\n3\n")
    assert local.rows("id") == [(1,), (2,), (3,)]


def test_a_partition_column_widens_after_another_program_has_compacted_it(local):
    local.configure("delta", "partition_by = ['size', 'day']")
    for number in range(2):
        local.load(**{f"f{number}": f"id,size,day\n{number},5,2026-03-04\n"})
    local.table().optimize.compact()
    local.load(wider="id,size,day\n2,6.5,2026-03-04 05:06:07\n")
    midnight = (5, dt.datetime(2026, 3, 4))
    assert local.rows("size", "day") == [midnight, midnight, (Decimal("6.5"), dt.datetime(2026, 3, 4, 5, 6, 7))]
    local.run("verify")


def test_rows_can_be_undone_in_a_part_with_the_timestamps_of_spark(local):
    local.configure("delta")
    local.load(a="id,at\n1,1500-03-04T05:06:07.000001Z\n", b="id,at\n2,2026-03-04T05:06:07Z\n")
    table, part = local.table(), Path(local.url) / "t" / "part-00000-rewritten.parquet"
    rows = pq.read_table(table.file_uris()[0])
    pq.write_table(rows, part, use_deprecated_int96_timestamps=True, store_schema=False)
    added = AddAction(part.name, part.stat().st_size, {}, 0, True, '{"numRecords": 2}')
    table.create_write_transaction([added], mode="overwrite", schema=table.schema())
    local.run("verify")
    local.run("undo", "t", "b")
    assert local.rows("id", "at") == [(1, dt.datetime(1500, 3, 4, 5, 6, 7, 1, tzinfo=dt.UTC))]


def test_a_load_is_published_after_a_vacuum_has_deleted_its_part(site):
    site.configure("delta")
    site.load(a="id\n1\n")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(subprocess.CalledProcessError):
        patch.setenv("LANDFALL_FAULT", "part-published=kill")
        site.load(b="id\n2\n")
    time.sleep(1.1)  # A bucket gives times in whole seconds.
    assert len(site.table().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)) == 1
    site.load(c="id\n3\n")
    assert site.rows("id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("audit", ["all", "none"])
def test_the_empty_part_of_a_partitioned_table_goes_with_its_first_rows_and_rows_for_null_stay(local, audit):
    local.configure("parquet", f"partition_by = 'shop'\non_empty = 'load'\naudit = '{audit}'")
    local.load(a="id,shop\n")
    local.load(b="id,shop\n1,north\n")
    assert read_on_defaults(f"{local.url}/t", "id", "shop") == [(1, "north")]
    local.load(c="id,shop\n2,\n")
    local.load(d="id,shop\n3,south\n")
    assert pl.read_parquet(f"{local.url}/t").sort("id")["shop"].to_list() == ["north", None, "south"]
