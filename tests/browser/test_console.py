import csv
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import openapi_spec_validator
from playwright.sync_api import expect

ORDERS = """
[sources.orders]
url = "in"
schedule = "watch"
settle = "0s"
sinks = ["warehouse"]
columns.amount = { type = "decimal(12,2)" }
"""
SAMPLE = "Export of 5 January\nshop|zip|takings|internal\nNorth|10115|12.50|x\nSouth|80331|7.25|y\n"


def heading(page):
    return page.get_by_role("heading", level=1)


def press(page, name):
    """Tabs to a link or a button, and presses Enter."""
    target = (
        page.get_by_role("link", name=name, exact=True).or_(page.get_by_role("button", name=name, exact=True)).first
    )
    expect(target).to_be_visible()
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard does not reach {name}")


def test_a_failed_file_is_found_understood_and_put_right_from_the_keyboard(page, daemon):
    daemon.write("in/friday.csv", "id,amount\n1,5.00\n")
    daemon.configure(ORDERS)
    expect(heading(page)).to_have_text("All is well")
    name = "<img src=x onerror=alert(1)> monday.csv"
    daemon.write(f"in/{name}", "id,amount\n2,pending\n3,pending\n4,7.50\n")
    # The page finds out by itself.
    expect(heading(page)).to_have_text("1 source needs attention")

    press(page, name)
    expect(heading(page)).to_have_text(name)
    expect(page.get_by_role("heading", level=3)).to_have_text("2 rows type mismatch in amount")
    expect(page.locator("mark")).to_have_text(["pending", "pending"])
    with page.expect_download() as download:
        press(page, "Download CSV")
    rejects = csv.DictReader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines())
    assert [(reject["source"], reject["record"]) for reject in rejects] == [
        ("orders", "2,pending"),
        ("orders", "3,pending"),
    ]

    daemon.configure(ORDERS + 'null_values = ["pending"]')
    press(page, "Reprocess")
    expect(page.get_by_role("status")).to_contain_text("was reprocessed: 3 rows and 0 rejects")
    assert daemon.rows("SELECT id FROM orders WHERE amount IS NULL ORDER BY id") == [(2,), (3,)]

    press(page, "Undo…")
    expect(page.get_by_text("3 rows and 0 rejects will be deleted")).to_be_visible()
    assert daemon.rows("SELECT count(*) FROM orders") == [(4,)]
    press(page, "Take the rows out")
    expect(page.get_by_role("status")).to_contain_text("was undone")
    assert daemon.rows("SELECT id FROM orders") == [(1,)]

    press(page, "orders")
    for button, outcome in ("Pause", "Paused"), ("Resume", "Resumed"), ("Test connection", "2 matching files"):
        press(page, button)
        expect(page.get_by_role("status")).to_contain_text(outcome)
    page.get_by_role("searchbox").fill("FRI")
    page.keyboard.press("Enter")
    expect(page.locator("#files tbody th")).to_have_text(["friday.csv"])
    press(page, "Sign out")
    expect(heading(page)).to_have_text("Sign in")


def test_an_uploaded_sample_becomes_a_source_that_loads_it(page, daemon):
    page.get_by_role("link", name="New source").first.click()
    page.get_by_label("A sample file").set_input_files(
        {"name": "takings_0105.txt", "mimeType": "text/plain", "buffer": SAMPLE.encode()}
    )
    toml, cells = page.get_by_label("TOML"), page.locator(".parsed tbody tr").first.locator("td")
    expect(page.get_by_label("The start of the file")).to_have_text(SAMPLE)
    expect(cells).to_have_text(["North", "10115", "12.50", "x"])

    page.get_by_label("skip_tail").press_sequentially("x")
    expect(page.get_by_role("alert")).to_contain_text("format.skip_tail")
    page.keyboard.press("Backspace")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("delimiter").fill("|")
    page.get_by_label("columns.zip.type").select_option("text")
    page.get_by_role("checkbox", name="internal").click()
    expect(cells).to_have_text(["North", "10115", "12.50"])
    page.get_by_label("Where the files arrive").fill("shops")
    expect(toml).to_contain_text('url = "shops"')
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()

    taken_away = Path(download.value.path()).read_text()
    assert 'format.delimiter = "|"' in taken_away and "skip_tail" not in taken_away
    daemon.write("shops/takings_0105.txt", SAMPLE)
    daemon.configure(taken_away)
    daemon.wait_until(lambda: "rows=2" in daemon.log())
    assert daemon.rows("SELECT shop, zip FROM takings") == [("North", "10115"), ("South", "80331")]
    assert daemon.rows("SELECT name FROM pragma_table_info('takings') WHERE name = 'internal'") == []


def test_a_sample_is_picked_from_a_connection(page, daemon):
    daemon.write("drop/2026/takings_0105.txt", SAMPLE)
    page.goto(f"{daemon.url}/new")
    press(page, "Browse")
    press(page, "2026/takings_0105.txt")
    expect(page.get_by_label("TOML")).to_contain_text('connection = "partners"\ninclude = ["*/takings_*.txt"]')


def test_a_link_signs_in_and_leaves_no_code_in_the_address(page, daemon):
    press(page, "Sign out")
    expect(heading(page)).to_have_text("Sign in")
    link = daemon.console()
    page.goto(link.replace("code=", "code=1"))
    expect(page.get_by_role("alert")).to_contain_text("That link has expired")
    page.goto(link)
    expect(heading(page)).to_have_text("No sources yet")
    assert page.url == f"{daemon.url}/"


def test_other_programs_accept_the_metrics_and_the_openapi_document(daemon):
    daemon.write("in/a.csv", "id,amount\n1,5.00\n")
    source = '[sources."a \\"b\\\\"]\ntable = "t"\nexpect.by = "0 9 * * *"\non_load.command = ["cat"]'
    daemon.configure(ORDERS.replace("[sources.orders]", source))
    daemon.wait_until(lambda: "rows=1" in daemon.log())

    def get(path):
        request = urllib.request.Request(daemon.url + path, headers={"Authorization": f"Bearer {daemon.token}"})
        return urllib.request.urlopen(request).read()

    daemon.wait_until(lambda: b"landfall_load_duration_seconds_count" in get("/metrics"))
    daemon.wait_until(lambda: b"\nlandfall_on_load_up" in get("/metrics"))
    metrics = get("/metrics")
    subprocess.run(["tests/deploy/promtool", "check", "metrics"], input=metrics, check=True)
    used = set(re.findall(r"landfall_\w+", Path("deploy/prometheus/rules.yaml").read_text()))
    assert {name for name in used if f"\n{name}".encode() not in metrics} == set()
    openapi_spec_validator.validate(json.loads(get("/api/v1/openapi.json")))
