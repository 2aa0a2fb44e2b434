"""Each shell command is run, by itself, on a site that has the files and sources which the manual speaks of."""

import gzip
import json
import re
import shutil

import binary_files
import commands
import effects
import manual
import not_run
import pytest
import walkthroughs
from samples import ORDERS
from scratch import Scratch

CONFIG = """
sinks.warehouse = { type = "sqlite", url = "sqlite://warehouse.db" }
sources.payments = { url = "srv/bank", sinks = ["warehouse"], settle = "0s" }

[sources.orders]
url = "srv/in"
sinks = ["warehouse"]
settle = "0s"
columns.order_id.type = "integer"
"""

RUN = [it for it in commands.ALL if not not_run.lists(it) and it.code not in walkthroughs.BLOCKS]
NAMES = sorted({it.text for it in RUN if commands.is_only_a_name(it)})
# A command that several pages have is run once.
INSTANCES = {
    text: it.code
    for it in RUN
    if it.text not in NAMES or it.code.kind != "span"
    for text in commands.instances(it.text)
}


def instances(kind):
    found = [pytest.param(text, id=f"{code} {text}") for text, code in INSTANCES.items() if kind_of(text) == kind]
    assert found, f"no command is of the kind {kind}"
    return found


def kind_of(text):
    kinds = {
        "daemon": r"landfall run(?!.*--once)",
        "of a daemon": r"curl |landfall (ready|console)",
        "ddl": r"landfall ddl ",
        "gpg": r"gpg ",
    }
    return next((kind for kind, start in kinds.items() if re.match(start, text)), "plain")


@pytest.fixture(scope="module")
def first_site(tmp_path_factory):
    """One file has landed with a reject, one has failed under a config that is since mended, and one is new."""
    site = Scratch(tmp_path_factory.mktemp("site"))
    site.write(
        {
            "landfall.toml": CONFIG,
            "srv/in/orders_0104.csv": "order_id,amount,größe\n4,1.00,L\n".encode("windows-1252"),
            "srv/in/orders_0105.csv": ORDERS + "2,3.00\ntwelve,4.00\n",
            "srv/bank/payments_0105.csv": ORDERS,
        }
    )
    site.run("landfall run --once", status=1)
    site.write(
        {
            "landfall.toml": CONFIG + 'format.encoding = "windows-1252"\n',
            "srv/in/orders_0106.csv": "order_id,amount\n6,1.00\n",
            "orders.csv": ORDERS,
            "orders.csv.gz": gzip.compress(ORDERS.encode()),
            "orders.avro": binary_files.avro(),
            "orders.parquet": binary_files.parquet(),
            "rejects.csv": '_file,_row,record\norders_0105.csv,4,"12,4.00"\n',
            "stock.pdf": binary_files.pdf(),
            "export.xml": "<Orders><Day>5</Day><Order>1</Order><Order>2</Order></Orders>",
            "drop/2026/a.csv.gz": gzip.compress(ORDERS.encode()),
            "events/a.jsonl": '{"event": "packed"}\n',
            "inbox/orders.csv": ORDERS,
            "inbox/customers.csv": "name,age\nAnn,30\n",
        }
    )
    return site


@pytest.fixture
def site(scratch, first_site):
    shutil.copytree(first_site.folder, scratch.folder, dirs_exist_ok=True)
    scratch.environment["LANDFALL__CONNECTIONS__LAKE__BROWSE"] = "parts"
    return scratch


@pytest.mark.parametrize("command", instances("plain"))
def test_the_command_does_its_work(command, site, request):
    if "$DATABASE_URL" in command:
        request.getfixturevalue("postgres")
    if "--id ID" in command:
        (failed,) = json.loads(site.run("landfall files --state failed --json"))
        command = command.replace("--id ID", f"--id {failed['id']}")
    name = command.split()[1]
    effects.assert_landfall_worked(name, command, site.run(command, effects.status_of(name)), site)


@pytest.mark.parametrize("command", instances("daemon"))
def test_the_daemon_starts_and_stops(command, site):
    with site.daemon(command) as address:
        assert site.run(f"curl -s http://{address}/readyz") == "ok\n"


@pytest.mark.parametrize("command", instances("of a daemon"))
def test_the_daemon_answers(command, site):
    with site.daemon() as address:
        assert not command.startswith("curl") or "http://127.0.0.1:8470/" in command
        site.environment["TOKEN"] = site.run("landfall console --token").strip()
        output = site.run(command.replace("127.0.0.1:8470", address))
    if command.startswith("curl"):
        effects.assert_curl_worked(output)
    else:
        effects.assert_landfall_worked(command.split()[1], command, output, site)


@pytest.mark.parametrize("command", instances("ddl"))
def test_ddl_gives_sql_for_the_owner(command, scratch, postgres):
    walkthroughs.set_up_owned_tables(scratch, postgres)
    effects.assert_landfall_worked("ddl", command, scratch.run(command), scratch)


@pytest.mark.parametrize("command", instances("gpg"))
def test_gpg_prints_what_the_page_shows(command, scratch, keys):
    scratch.write({"batch.tar.gz.pgp": keys.encrypted_archive})
    scratch.environment |= keys.environment
    assert f"$ {command}\n{scratch.run(command)}" == INSTANCES[command].text


@pytest.mark.parametrize("name", NAMES)
def test_a_command_that_is_only_named_exists(name, scratch):
    _, command, *flags = name.split()
    usage = scratch.run(f"landfall {command} --help")
    assert f"Usage: landfall {command}" in usage and all(flag in usage for flag in flags)


@pytest.mark.parametrize("option", [code for code in manual.of_kind("span") if code.text.startswith("-o ")], ids=str)
def test_an_option_in_the_text_is_accepted(option, scratch):
    scratch.write({"a.csv": "id;name\n1;Ann\n"})
    assert "Ann" in scratch.run(f"landfall preview a.csv {option.text}")


def test_a_folder_of_two_shapes_gives_the_tables_that_the_comment_names(site):
    example = manual.find("docs/tables.md", "landfall load inbox")
    site.run(commands.lines_of(example)[0])
    orders, customers = re.search(r"# the tables (\w+) and (\w+)", example.text).groups()
    site.assert_rows("shop.db", orders, [{"order_id": "1"}])
    site.assert_rows("shop.db", customers, [{"name": "Ann"}])
