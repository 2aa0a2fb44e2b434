"""Each TOML block is accepted by the binary, and each source in one loads a file."""

import re

import completion
import manual
import pytest
import samples

EXAMPLES = manual.of_kind("toml")


@pytest.fixture(scope="module")
def sample_of(keys):
    return samples.by_example(keys)


@pytest.fixture(autouse=True)
def secrets(scratch, keys, nowhere):
    scratch.write(keys.files)
    addresses = {"DATABASE_URL": f"postgres://landfall@{nowhere}/shop", "SLACK_WEBHOOK_URL": f"https://{nowhere}/hook"}
    scratch.environment |= keys.environment | addresses


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_the_config_is_accepted(example, scratch, nowhere):
    scratch.write({"landfall.toml": completion.toml(completion.whole(example.text, nowhere))})
    if 'type = "kafka"' in example.text and '"topic"' not in scratch.run("landfall config-schema"):
        # The manual says which build it needs. CI's has it.
        assert "build it with --features kafka" in scratch.attempt("landfall check --offline").stderr
    else:
        assert "The config is valid" in scratch.run("landfall check --offline")


@pytest.mark.parametrize("example", [code for code in EXAMPLES if "sources" in completion.parse(code.text)], ids=str)
def test_the_source_loads_its_sample_as_the_page_says(example, scratch, sample_of):
    assert example in sample_of, "give it a file in samples.py"
    sample, config = sample_of[example], completion.local(example.text)
    (source,) = completion.roots(config)
    # The folders of a template's sources lie below this one.
    folder = source["url"].removesuffix("/{source}")
    scratch.write({"landfall.toml": completion.toml(config), f"{folder}/{sample.path}": sample.content})
    scratch.write({f"{folder}/{path}": content for path, content in sample.more.items()})
    scratch.run("landfall run --once")

    assert sample.tables or sample.makes
    for table, rows in sample.tables.items():
        scratch.assert_rows("warehouse.db", table, rows)
    assert [path for path in sample.makes if not (scratch.folder / path).exists()] == []
    for line, why in re.findall(r"Line (\d+) is rejected(?::| as) `(.*?)`", example.rest_of_section()):
        (reject,) = scratch.rows("warehouse.db", f"SELECT * FROM {next(iter(sample.tables))}_error")
        assert reject["_row"] == int(line) and why in (reject["code"], reject["reason"][: len(why)])
