"""The rows of the benchmark's inputs, as SQL that gives the same values on every run."""

import random
from dataclasses import dataclass
from typing import NamedTuple


class Column(NamedTuple):
    name: str
    sql_type: str
    value: str
    """A function of the row number `i`, and of its hashes `a` to `d`."""
    has_nulls: bool = False


@dataclass(frozen=True)
class Shape:
    name: str
    columns: tuple[Column, ...]
    where: str = "true"

    @property
    def types(self) -> dict[str, str]:
        return {column.name: column.sql_type for column in self.columns}

    @property
    def names(self) -> str:
        return ", ".join(self.types)

    def query(self, rows: int) -> str:
        values = ", ".join(f"{column.value} AS {column.name}" for column in self.columns)
        hashes = ", ".join(f"hash(i * 4 + {salt}) AS {name}" for salt, name in enumerate("abcd"))
        return f"SELECT {values} FROM (SELECT i, {hashes} FROM range({rows}) AS numbers(i)) WHERE {self.where}"


def one_of(choices: list[str], number: str) -> str:
    return f"{choices}[CAST(1 + {number} % {len(choices)} AS INTEGER)]"


def decimal(number: str, scale: int) -> str:
    return f"CAST({number} AS DECIMAL(10,0)) * {10**-scale:.{scale}f}"


ID = Column("id", "BIGINT", "i")
UPDATED_AT = Column(
    "updated_at", "TIMESTAMP", "TIMESTAMP '2020-01-01' + to_seconds(CAST(a // 1000000 % 170000000 AS BIGINT))"
)
COUNTRY = Column("country", "TEXT", one_of(["DE", "FR", "US", "GB", "JP", "BR", "IN", "CA"], "c // 100000"))
STATUS = Column("status", "TEXT", one_of(["new", "paid", "shipped", "returned"], "d // 2500"))

MIXED = Shape(
    "mixed",
    (
        ID,
        Column("customer_id", "BIGINT", "a % 1000000"),
        Column("quantity", "BIGINT", "1 + b % 50"),
        Column("price", "DECIMAL(18,2)", decimal("c % 100000", 2)),
        Column("discount", "DECIMAL(18,4)", decimal("d % 2500", 4)),
        Column("ordered_on", "DATE", "DATE '2020-01-01' + CAST(b // 64 % 2000 AS INTEGER)"),
        UPDATED_AT,
        COUNTRY,
        STATUS,
        Column("sku", "TEXT", "'S-' || substr(md5(CAST(i AS TEXT)), 1, 10)"),
        Column("is_gift", "BOOLEAN", "d // 10000 % 10 = 0"),
        Column(
            "note",
            "TEXT",
            "CASE c // 800000 % 10 WHEN 0 THEN NULL WHEN 1 THEN 'marked \"fragile\", bay ' || b % 900"
            " ELSE 'parcel ' || a % 99991 || ', leave at door ' || d % 500 END",
            has_nulls=True,
        ),
    ),
)


def measurement(number: int) -> Column:
    """Small counts, large signed integers, amounts and readings take turns, so that no one encoding suits them all."""
    noise = f"CAST(hash(i * 512 + {number}) >> 1 AS BIGINT)"
    sql_type, value = [
        ("BIGINT", f"{noise} % 100"),
        ("BIGINT", f"{noise} % 20000000 - 10000000"),
        ("DECIMAL(18,2)", decimal(f"{noise} % 100000", 2)),
        ("DECIMAL(18,4)", decimal(f"{noise} % 2000000 - 1000000", 4)),
    ][number % 4]
    return Column(f"m{number:03}", sql_type, value)


NUMERIC = Shape("numeric", (ID, *map(measurement, range(1, 300))))


def vocabulary() -> list[str]:
    """Made-up words that repeat as those of prose do, with the commas, quotes and line breaks that CSV must escape."""
    chance = random.Random(0)
    words = ["".join(chance.choices("eeeettaaooiinnsshrdlcumwfgypbvkéü", k=chance.randint(2, 9))) for _ in range(3000)]
    text = chance.choices(words, weights=[1 / rank for rank in range(1, len(words) + 1)], k=8192)
    forms = chance.choices(["{} ", "{}, ", "{}. ", "{}.\n", '"{}" '], weights=[84, 7, 4, 4, 1], k=len(text))
    return [form.format(word) for form, word in zip(forms, text, strict=True)]


def prose(words: str, salt: str) -> str:
    choices = vocabulary()
    word = f"string_split('{'|'.join(choices)}', '|')[CAST(1 + hash({salt} // 2 + n) % {len(choices)} AS INTEGER)]"
    return f"array_to_string(list_transform(range(CAST({words} AS BIGINT)), lambda n: {word}), '') || 'end.'"


LONG_TEXT = Shape("text", (ID, UPDATED_AT, STATUS, Column("body", "TEXT", prose("30 + b % 280", "c"))))

NESTED = Shape(
    "nested",
    (
        ID,
        UPDATED_AT,
        STATUS,
        Column(
            "customer",
            "JSON",
            "{'id': a % 1000000, 'name': 'customer ' || a % 1000000,"
            f" 'address': {{'country': {COUNTRY.value}, 'street': 'Station Road ' || d % 500}}}}",
        ),
        Column(
            "items",
            "JSON",
            "list_transform(range(CAST(1 + b % 4 AS BIGINT)), lambda n: {'sku': 'S-' || hash(a // 2 + n) % 100000,"
            " 'quantity': 1 + hash(b // 2 + n) % 50, 'cents': hash(c // 2 + n) % 100000})",
        ),
        Column("tags", "JSON", "['web', 'gift', 'rush'][1:CAST(1 + d // 7 % 3 AS INTEGER)]"),
    ),
)


def mixed_with(name: str, *columns: Column, where: str = "true") -> Shape:
    """The mixed rows, with columns that are added or that take the place of those with their names."""
    return Shape(name, tuple({column.name: column for column in MIXED.columns + columns}.values()), where)


def widened(rows: int) -> Shape:
    """Only the last quantity has a fraction."""
    return mixed_with("widened", Column("quantity", "DECIMAL(18,1)", f"if(i = {rows - 1}, 2.5, 1 + b % 50)"))


STORES = mixed_with("stores", Column("store", "TEXT", "'store_' || a // 7 % 80"))
DERIVED = mixed_with(
    "derived",
    Column("gross", "DECIMAL(18,2)", "round(price * 1.19, 2)"),
    Column("sku_hash", "TEXT", "sha256(sku)"),
    where="status <> 'returned'",
)
# Half of these rows have the keys of as many mixed rows, and every one differs from its mixed row.
UPDATES = mixed_with("updates", Column("id", "BIGINT", "i * 2"), Column("quantity", "BIGINT", "51 + b % 50"))


def reading(number: int) -> Column:
    """A double with all its digits, as a program prints it. The smallest have an exponent."""
    return Column(f"r{number}", "DOUBLE", f"(hash(i * 16 + {number}) / 2 ** 63 - 1) / {10 ** (number % 2)}")


FLOATS = Shape("floats", (ID, UPDATED_AT, *map(reading, range(8))))

AGENTS = [
    '"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"',
    '"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"',
    '"curl/8.5.0"',
]
REQUESTS = Shape(
    "requests",
    (
        Column("clientip", "TEXT", "concat_ws('.', 10, a % 256, a // 256 % 256, a // 65536 % 256)"),
        Column("ident", "TEXT", "'-'"),
        Column("auth", "TEXT", "if(b % 10 = 0, 'user' || b % 977, '-')"),
        Column("timestamp", "TEXT", "strftime(TIMESTAMP '2024-03-01' + to_seconds(i // 9), '%d/%b/%Y:%H:%M:%S +0000')"),
        Column("verb", "TEXT", one_of(["GET", "GET", "GET", "POST", "HEAD"], "b // 10")),
        Column("request", "TEXT", "'/shop/items/' || c % 50000 || if(d % 3 = 0, '?page=' || d % 40, '')"),
        Column("httpversion", "DECIMAL(18,1)", "if(d // 64 % 4 = 0, 2.0, 1.1)"),
        Column("response", "BIGINT", "[200, 200, 200, 304, 404, 500][CAST(1 + c // 50000 % 6 AS INTEGER)]"),
        Column("bytes", "BIGINT", "d // 256 % 90000"),
        Column("referrer", "TEXT", """if(a % 4 = 0, '"-"', '"https://example.com/shop/' || b % 300 || '"')"""),
        Column("agent", "TEXT", one_of(AGENTS, "c // 300000")),
    ),
)
