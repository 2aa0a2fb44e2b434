"""A setting in running text, such as `on_change = "replace"`, does not say its table. So some table must take it."""

import json
import re
import tomllib

import jsonschema
import manual

# By how they begin: a sum, SQL, and the settings of SQLite, PostgreSQL, DuckDB and librdkafka.
NOT_LANDFALLS = (
    "read =",
    "code =",
    "synchronous =",
    "fsync =",
    "hive_types =",
    "allow_quoted_nulls =",
    "acks =",
)


def closed_tables(schema):
    """Those that take no unknown key."""
    if isinstance(schema, dict):
        if schema.get("additionalProperties") is False:
            yield schema
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list) else []:
        yield from closed_tables(inner)


def test_each_setting_in_the_text_fits_the_configs_schema(scratch):
    schema = json.loads(scratch.run("landfall config-schema"))
    tables = [jsonschema.Draft7Validator(table | {"required": []}) for table in closed_tables(schema)]

    def fits(text):
        setting = tomllib.loads(text)
        return any(table.is_valid(form) for table in tables for form in (setting, {"columns": setting}))

    spans = [code for code in manual.of_kind("span") if re.match(r"[\w.]+ = ", code.text)]
    settings = [code for code in spans if not code.text.startswith(NOT_LANDFALLS)]
    assert settings and not fits('on_change = "swap"') and not fits('on_chnage = "replace"')
    assert [f"{code} {code.text}" for code in settings if not fits(code.text)] == []
