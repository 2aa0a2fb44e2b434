"""Commands that build on one another are run in their order."""

import os
import pty
import re
import shutil

import commands
import manual
import walkthroughs
from scratch import wait_until


def with_the_binary(command):
    return re.sub(r"^cargo run (-q )?-- ", "landfall ", command)


def test_the_demo_lands_its_files_and_the_one_that_is_dropped_in(scratch):
    # Whoever has tried the demo has its leftovers.
    leftovers = shutil.ignore_patterns("data", "late_orders.csv")
    shutil.copytree(manual.ROOT / "config/demo", scratch.folder / "config/demo", ignore=leftovers)
    shutil.copy(manual.ROOT / "config/demo/late_orders.csv", scratch.folder / "config/demo")

    def wait_for_loaded_files(count):
        files = "landfall files -c config/demo/landfall.toml --state loaded --json"
        wait_until(lambda: scratch.run(files).count('"path"') == count, scratch.log.read_text)

    (start,) = map(with_the_binary, commands.lines_of(walkthroughs.DEMO_DAEMON))
    drop, *reports = map(with_the_binary, commands.lines_of(walkthroughs.DEMO_SECOND_TERMINAL))
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    with open(screen, "rb") as shown, open(terminal, "wb") as stdout, scratch.daemon(start, stdout):
        wait_for_loaded_files(3)
        scratch.run(drop)
        wait_for_loaded_files(4)
        output = "".join(map(scratch.run, reports))
        link = re.search(r"http://\S+", shown.read().decode())[0]
        assert 'href="/sources/orders"' in scratch.run(f"curl -sL -c cookies '{link}'")
    assert "code=" not in scratch.log.read_text()
    assert "events" in output and "twelve" in output
    assert len(scratch.rows("config/demo/data/warehouse.db", "SELECT * FROM orders")) == 9


def test_a_role_that_owns_nothing_loads_once_the_owner_has_run_the_script(scratch, postgres):
    walkthroughs.set_up_owned_tables(scratch, postgres)
    scratch.run("landfall check", status=1)
    for command in commands.lines_of(walkthroughs.OWNED_TABLES):
        scratch.run(command)
    scratch.run("landfall run --once")
    assert scratch.run("psql -At -c 'SELECT amount FROM landing.orders' shop") == "12.50\n"
