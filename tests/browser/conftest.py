import os
import re
import shutil
import sqlite3
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

CONFIG = """
include = ["sources/*.toml"]
console.listen = "127.0.0.1:0"
sinks.warehouse = { type = "sqlite", url = "sqlite://warehouse.db" }
connections.partners.browse = "drop"
"""
expect.set_options(timeout=60_000)


class Daemon:
    def __init__(self, folder):
        self.folder = folder
        self.write("landfall.toml", CONFIG)
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([os.environ["LANDFALL_BINARY"], "run"], cwd=folder, stderr=log)
        self.wait_until(lambda: "started" in self.log())
        self.url = re.search(r"url=(\S+)", self.log())[1]
        self.token = self.console("--token")

    def console(self, *arguments):
        """Gives what `landfall console` prints."""
        command = [os.environ["LANDFALL_BINARY"], "console", *arguments]
        environment = os.environ | {"LANDFALL__CONSOLE__LISTEN": self.url.removeprefix("http://")}
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True).strip()

    def log(self):
        return (self.folder / "log").read_text()

    def wait_until(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.05)

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / ".upload").write_text(text)
        (self.folder / ".upload").rename(self.folder / path)

    def configure(self, toml):
        reloads = self.log().count("was reloaded")
        self.write("sources/source.toml", toml)
        self.wait_until(lambda: self.log().count("was reloaded") > reloads)

    def rows(self, query):
        with sqlite3.connect(self.folder / "warehouse.db") as connection:
            return connection.execute(query).fetchall()


@pytest.fixture
def daemon(tmp_path):
    daemon = Daemon(tmp_path)
    yield daemon
    daemon.process.kill()
    daemon.process.wait()


@pytest.fixture(scope="session")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser, daemon):
    """It is signed in. A script's error, a breach of the security policy or a request elsewhere fails the test."""
    page, complaints = browser.new_context().new_page(), []
    page.goto(daemon.url)
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("request", lambda request: daemon.url in request.url or complaints.append(request.url))
    page.get_by_label("Token").fill(daemon.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("No sources yet")
    yield page
    page.context.close()
    # The page to sign in has that status.
    assert [complaint for complaint in complaints if "401 (Unauthorized)" not in str(complaint)] == []
