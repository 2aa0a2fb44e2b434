"""The blocks whose commands build on one another. test_walkthroughs.py runs them in order."""

import completion
import manual
from samples import ORDERS

DEMO_DAEMON = manual.find("README.md", "cargo run -- run")
DEMO_SECOND_TERMINAL = manual.find("README.md", "cp config/demo")
OWNED_TABLES = manual.find("docs/sinks/databases.md", "> orders.sql")
BLOCKS = [DEMO_DAEMON, DEMO_SECOND_TERMINAL, OWNED_TABLES]


def set_up_owned_tables(scratch, postgres):
    """The page's sink with `ddl = false`, and a source with a file."""
    config = completion.whole(manual.find("docs/sinks/databases.md", "db.example.com").text, postgres)
    config["sources"]["orders"]["settle"] = "0s"
    scratch.write({"landfall.toml": completion.toml(config), "inbox/a.csv": ORDERS})
