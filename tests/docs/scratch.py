"""A folder in which examples run, with an environment of its own.

Examples are found and not chosen, so `run` refuses one that could reach past the folder and loopback.
"""

import contextlib
import os
import re
import shlex
import sqlite3
import subprocess
import time
from pathlib import Path

PROGRAMS = {"landfall", "cp", "curl", "gpg", "openssl", "psql", "tar"}
PATIENCE_SECONDS = 60


def words_of(command):
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def assert_confined(command):
    words = [word for word in words_of(command) if not re.match(r"[A-Z_]+=", word)]
    programs = {word for before, word in zip(["|", *words], words, strict=False) if before in ("|", "||", "&&", ";")}
    addresses = re.findall(r"\b\w+:/\S*", command)
    outside = [
        *(programs - PROGRAMS),
        *re.findall(r"\$\(|`", command),
        *(word for word in words if word.startswith(("/", "~", "../"))),
        # curl and psql also take a host without a scheme.
        *re.findall(r"^curl (?!.*://).*|\bpsql .*(?:-h |host=).*", command),
        *(url for url in addresses if not re.match(r"\w+://(\w+@)?127\.0\.0\.1:", url)),
    ]
    assert not outside, f"{command}: {outside} is beyond this test; list the command in not_run.py"


def rerooted(text):
    """Makes the manual's absolute paths relative, so that they lie in the scratch folder."""
    return re.sub(r"""(\s|['"]|\{file:)/(?=(?:data|etc|mnt|run|srv|var)/)""", r"\1", text)


def wait_until(holds, explain):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)


class Scratch:
    def __init__(self, home):
        self.folder = home / "work"
        self.folder.mkdir()
        (home / "bin").mkdir()
        (home / "bin/landfall").symlink_to(os.environ["LANDFALL_BINARY"])
        self.log = home / "daemon.log"
        self.environment = {
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
            "HOME": str(home),
            # The default port may be another daemon's.
            "LANDFALL__CONSOLE__LISTEN": "127.0.0.1:0",
        }

    def write(self, files):
        """Each file is a second newer than the one before, and all have long settled."""
        for age, (name, content) in enumerate(reversed(files.items())):
            path = self.folder / name
            assert Path(os.path.normpath(path)).is_relative_to(self.folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            os.utime(path, (time.time() - 60 - age,) * 2)

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, command, **streams):
        arguments = ["bash", "-euo", "pipefail", "-c", command]
        return subprocess.Popen(
            arguments, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, text=True, **streams
        )

    def attempt(self, command):
        assert_confined(command)
        process = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def run(self, command, status=0):
        """Gives its standard output."""
        ran = self.attempt(command)
        assert ran.returncode == status, f"{command}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    @contextlib.contextmanager
    def daemon(self, command="landfall run", stdout=None):
        """Gives the console's address. SIGTERM must stop it with status 0."""
        assert_confined(command)
        with self.log.open("w") as log:
            process = self.start(f"exec {command}", stdout=stdout, stderr=log)
        try:
            wait_until(lambda: "started" in self.log.read_text() or process.poll() is not None, self.log.read_text)
            assert process.poll() is None, self.log.read_text()
            address = re.search(r"url=http://([\d.:]+)", self.log.read_text())[1]
            self.environment["LANDFALL__CONSOLE__LISTEN"] = address
            yield address
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0, self.log.read_text()
        finally:
            process.kill()
            process.wait()

    def rows(self, database, query):
        with contextlib.closing(sqlite3.connect(self.folder / database, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(query)]

    def assert_rows(self, database, table, expected):
        """Compares the columns that `expected` names, whose values are spelled as in the manual's tables."""

        def spelled(value, like):
            # SQLite keeps no trailing zeros.
            is_same_number = isinstance(value, int | float) and like and float(like) == value
            return like if is_same_number else "" if value is None else str(value)

        rows = self.rows(database, f"SELECT * FROM {table} ORDER BY rowid")
        assert len(rows) == len(expected) > 0, rows
        pairs = zip(rows, expected, strict=True)
        assert [{name: spelled(row[name], like) for name, like in shown.items()} for row, shown in pairs] == expected
