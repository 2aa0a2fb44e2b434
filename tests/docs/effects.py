"""What each command must show for itself on the fixture `site`, since status 0 can also mean that it found nothing."""

import json
import re

# The last columns of the summary: files loaded, failed, skipped and left, and rows loaded and rejected.
LOADED = r"(?m) [1-9]\d* +0 +0 +0 +[1-9]\d* +\d+$"
OUTPUT = {
    "check": r"The config is valid",
    "compact": r"No file has landed in a lake",
    "completions": r"config-schema",
    "config-schema": r'"\$schema"',
    "console": r"\A(http://[\d.:]+/sign-in\?code=\S+|[0-9a-f]{64})\n\Z",
    "datasets": r"order_id",
    "ddl": r"CREATE TABLE",
    "explain": r"loaded",
    "files": r"orders_0104\.csv",
    "init": r"\[sources\.",
    "load": LOADED,
    "pause": r"is paused",
    "preview": r"(?i)order_id|item",
    "ready": r"\A\Z",
    "rebuild": r"(?m)^warehouse +orders +[1-9]",
    "rejects": r"twelve",
    "repair": r"orders_0105\.csv .* repaired",
    "reprocess": r"\.csv .* reprocessed",
    "resume": r"is resumed",
    "run": LOADED,
    "skip": r"orders_0104\.csv .* skipped",
    "split": LOADED,
    "status": r"orders",
    "undo": r"orders_0105\.csv .* undone",
    "verify": r"orders",
}


def status_of(name):
    """The site has a failed file."""
    return 1 if name == "status" else 0


def assert_landfall_worked(name, command, output, scratch):
    if redirected := re.search(r"> (\S+)$", command):
        output = scratch.read(redirected[1])
    assert name in OUTPUT, "say in effects.py what it must print"
    assert re.search(OUTPUT[name], output), output
    if name == "init":
        # The site's state is that of the config which has been overwritten.
        for file in scratch.folder.glob("landfall.db*"):
            file.unlink()
        assert re.search(r"files? match", scratch.run("landfall check"))


def assert_curl_worked(output):
    """curl exits 0 whatever the answer's status."""
    answer = json.loads(output)
    assert "error" not in answer and answer.get("items", answer)
