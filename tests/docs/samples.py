"""For each TOML example that has a source: a file that fits it, and what that must give.

Where the manual shows the file or its rows, they are taken from there.
"""

import gzip
from dataclasses import dataclass, field
from datetime import datetime

import binary_files
import manual

ORDERS = "order_id,amount\n1,12.50\n"
ACCESS_LOG = '192.0.2.7 - ann [05/Jan/2026:09:15:30 +0100] "GET /a HTTP/1.1" 200 512 "-" "curl/8"\n'
MARCH = [
    ["Shop", "north"],
    [],
    ["Item", "Code", "Sold", "Price"],
    ["bolt", "007", datetime(2026, 3, 4), 1.5],
    ["nut", "012", datetime(2026, 3, 5), "#DIV/0!"],
    ["pin", "015", datetime(2026, 3, 5), 0.25],
    ["Total", None, None, 1.75],
]
# The SHA-256 of `ann@example.com`.
EMAIL_HASH = "71d4f55f72fa128dfb468a1a3901507c804b74316488744d769d7f4b16696476"


@dataclass(frozen=True)
class Sample:
    # Below the source.
    path: str
    content: str | bytes
    tables: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    # Files that the load must make in the scratch folder.
    makes: tuple[str, ...] = ()
    # Further files below the source, by their paths.
    more: dict[str, str | bytes] = field(default_factory=dict)


def code(page, phrase):
    return manual.find(f"docs/{page}.md", phrase)


def rows(names, *lines):
    return [dict(zip(names.split("|"), line.split("|"), strict=True)) for line in lines]


def of_format_pages(keys):
    def as_shown(page, phrase, table, path, content):
        config = code(f"formats/{page}", phrase)
        return config, Sample(path, content, {table: config.rows_shown()})

    def text(page, phrase):
        return code(f"formats/{page}", phrase).text

    yield as_shown("README", "skip_head = 1", "stock", "a.csv", text("README", "Stock report"))
    yield as_shown("edi", "[sources.orders]", "orders", "a.edi", text("edi", "ISA*00"))
    yield as_shown("excel", "[sources.sales", "sales", "a.xlsx", binary_files.workbook("March", MARCH))
    yield as_shown("fixed_width", "[sources.balances]", "balances", "a.txt", text("fixed_width", "001Ann"))
    yield as_shown("json", "[sources.orders", "orders", "a.json", text("json", '"orders": ['))
    yield as_shown("log", "[sources.app", "app", "a.log", text("log", "EU-123"))
    yield as_shown("pdf", "[sources.stock", "stock_items", "stock.pdf", binary_files.pdf())
    yield as_shown("wrappers", "[sources.orders]", "orders", "batch.tar.gz.pgp", keys.encrypted_archive)
    yield as_shown("xml", "[sources.orders", "orders", "a.xml", text("xml", "<export"))

    shown = code("formats/avro", "landfall load").rows_shown()
    yield code("formats/avro", "[sources."), Sample("a.avro", binary_files.avro(), {"orders": shown})
    shown = code("formats/parquet", "landfall load").rows_shown()
    yield code("formats/parquet", "[sources."), Sample("a.parquet", binary_files.parquet(), {"orders": shown})

    people = code("formats/delimited", "id;name")
    first, last = people.rows_shown()
    padded = [first, *rows("_row|id|name|note", "3|2|Bob|"), last]
    yield code("formats/delimited", "[sources."), Sample("a.csv", people.text, {"people": padded})

    pay = {"pay_batch": rows("company", "ACME"), "pay_entry": rows("payee|_parent_row", "Ann|1", "Bob|1")}
    yield code("formats/fixed_width", "[sources.pay"), Sample("a.txt", text("fixed_width", "5ACME"), pay)

    visit = rows("clientip|timestamp|response", "192.0.2.7|2026-01-05T08:15:30Z|200")
    yield code("formats/log", "[sources.web]"), Sample("a.log", ACCESS_LOG, {"web": visit})


def of_repairs():
    content = code("recipes/repair-rejects", "order_id,day,amount").text
    rejects = rows("_row|code", "3|type_mismatch", "4|field_count", "6|type_mismatch")
    tables = {"orders": rows("order_id", "1", "4"), "orders_error": rejects}
    yield code("recipes/repair-rejects", "[sources."), Sample("orders_0105.csv", content, tables)


def of_shaping_pages():
    content = "Order ID;Betrag (EUR);Country;Day;Internal Note\n1;1,50;DE;03/04/2026;x\n2;2,50;Germany;03/04/2026;y\n"
    tables = {
        "orders": rows("order_id|amount|day", "1|1.50|2026-04-03"),
        "orders_error": rows("code", "pattern_mismatch"),
    }
    yield code("columns", "[sources.orders]"), Sample("a.csv", content, tables)

    content = "status,amount,Ship Date\npaid,10.00,04.03.2026\ntest,5.00,04.03.2026\npaid,0.00,04.03.2026\n"
    tables = {"orders": rows("gross|shipped|store", "11.90|2026-03-04|17")}
    yield code("expressions", "[sources.orders]"), Sample("store_17.csv", content, tables)

    content = '{"status": "paid", "email": "Ann@example.com", "net": 10.00, "user": {"id": 7}}\n{"status": "test"}\n'
    tables = {"orders": rows("region|user_id|gross|email_hash", f"emea|7|11.90|{EMAIL_HASH}")}
    yield code("shaping", "[sources.orders]"), Sample("emea/a.jsonl", content, tables)

    groups = rows("order_id|items", '1|[{"sku":"B","n":2}]', '2|[{"sku":"A","n":1},{"sku":"C","n":4}]')
    yield code("shaping", "group = {"), Sample("a.csv", "order_id,sku,n\n2,A,1\n1,B,2\n2,C,4\n", {"orders": groups})

    book = binary_files.workbook("Order Lines", [["order_id", "line", "n"], [1, 1, 5], [1, 1, 6]])
    yield code("shaping", "[sources.book"), Sample("a.xlsx", book, {"order_lines": rows("order_id|line|n", "1|1|6")})


def of_other_pages():
    order = rows("order_id|amount", "1|12.50")
    for page in ("places", "places/dbfs", "places/sftp"):
        yield code(page, "[sources.orders]"), Sample("a.csv", ORDERS, {"orders": order})
    packed = gzip.compress(ORDERS.encode())
    yield code("config", "[sources.orders]"), Sample("2026/orders_1.csv.gz", packed, {"orders": order})
    yield code("monitoring", "[sources.payments]"), Sample("a.csv", ORDERS, {"payments": order})
    with_trailer = ORDERS + "TRL,1,12.50\n"
    yield code("files", "[sources.payments]"), Sample("a.csv", with_trailer, {"payments": order}, ("archive/a.csv",))
    yield code("files", "[sources.access]"), Sample("access.log", ACCESS_LOG, {"access": rows("verb", "GET")})

    ledger = "<Transaction><Day>5</Day><Entries>e</Entries><Fees><Fee>f</Fee></Fees></Transaction>"
    parts = ("ledger/a_entries_00001.xml", "ledger/a_Transaction_Fees_Fee_00001.xml")
    yield code("splitting", "[sources.ledger]"), Sample("a.xml", ledger, makes=parts)


def of_child_tables():
    order = code("recipes/orders", '{"id": 1').text
    config = code("recipes/orders", "[sources.")
    more = {"b.xml": code("recipes/orders", "<orders>").text}
    tables = {
        "orders_items": rows("sku", "A", "B", "C"),
        "orders_items_taxes": [*config.rows_shown(), config.rows_shown()[0]],
    }
    yield config, Sample("a.jsonl", order, tables, more=more)

    order = '{"id": 1, "items": [{"price": 2, "card": 7, "taxes": [{"rate": 0}, {"rate": 19}]}]}\n'
    tables = {"order_lines": rows("price", "2.00"), "order_lines_taxes": rows("rate|_position", "19|2")}
    yield code("child-tables", "[sources."), Sample("a.jsonl", order, tables)


def of_master_data():
    config = code("recipes/customer-master", "[sources.")
    full = "id,name,city\n1,Ann,Leeds\n2,Bob,York\n"
    more = {"delta_20260102.csv": "op,id,name,city\nU,1,Ann,Bath\nD,2,,\n"}
    yield config, Sample("full_20260101.csv", full, {"customers": config.rows_shown()}, more=more)

    config = code("recipes/wrong-type", "[sources.")
    yield config, Sample("a.csv", "id,day\n1,03/04/2026\n", {"visits": config.rows_shown()})


def of_templates_and_hooks():
    config = code("recipes/many-partners", "[sources.")
    more = {"acme/orders_1.csv": "id,amount\n2,1.25\n", "brandt/orders_1.csv": "id;amount\n3;2,75\n"}
    tables = {"orders_cole": config.rows_shown(), "orders_brandt": rows("id|amount", "3|2.75")}
    yield config, Sample("cole/orders_1.csv", "id,total\n1,12.50\n", tables, ("archive/acme/orders_1.csv",), more)

    config = code("recipes/job-after-load", "[sources.")
    script = {"../report.py": code("recipes/job-after-load", "import json").text}
    yield config, Sample("a.csv", ORDERS + "2,7.25\n", {"report": config.rows_shown()}, more=script)


def of_reshaping():
    config = code("recipes/finance-workbook", "[sources.")
    sheet = [
        ["Department", "Account", "Jan 2026", "Feb 2026", "Total"],
        ["Sales", "Travel", 100, 110, 210],
        [None, "Events", 200, None, 200],
        [None, "Software", 30, 35, 65],
        ["Sales Total", None, 330, 145, 475],
    ]
    yield config, Sample("a.xlsx", binary_files.workbook("Budget", sheet), {"budget": config.rows_shown()})

    # This is the second case of RFC 4231.
    people = rows("id|email", "1|5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
    content = "id,email\n1,What do ya want for nothing?\n"
    yield code("expressions", "[sources.people"), Sample("a.csv", content, {"people": people})


def by_example(keys):
    groups = [
        of_format_pages(keys),
        of_repairs(),
        of_shaping_pages(),
        of_other_pages(),
        of_child_tables(),
        of_master_data(),
        of_templates_and_hooks(),
        of_reshaping(),
    ]
    return dict(example for group in groups for example in group)
