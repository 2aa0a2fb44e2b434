"""Finds the manual's shell commands, and turns a synopsis into commands that can be run."""

import re
from dataclasses import dataclass

import manual
from scratch import rerooted

STARTS_A_COMMAND = re.compile(r"\$ |([A-Z_]+=\S+ )*(landfall|curl|cargo|docker|helm|kubectl|sudo) ")
# The files and sources are those of the fixture `site`. The longest key that fits wins.
PLACEHOLDERS = {
    "--path PATTERN": "--path 'orders_*.csv'",
    "--to URL": "--to parts",
    "--to-connection NAME": "--to-connection lake",
    "FILE": "orders_0105.csv",
    "KEY=VALUE": "timezone=Europe/Berlin",
    "NAME": "orders",
    "PATH": "orders_0105.csv",
    "PATTERN": "'orders_*.csv'",
    "PATTERN...": "'orders_*.csv'",
    "preview FILE": "preview orders.csv",
    "repair SOURCE FILE": "repair orders rejects.csv",
    "SINK": "shop",
    "skip orders FILE": "skip orders orders_0104.csv",
    "SOURCE": "orders",
    "T": "sales",
    "TIME": "2h",
    "TYPE": "jsonl",
    "URL": "orders.csv",
}


@dataclass(frozen=True)
class Command:
    code: manual.Code
    text: str

    def __str__(self):
        return f"{self.code} {self.text}"


def lines_of(code):
    """Without their prompts and comments. In a block with prompts, the other lines are output."""
    lines = code.text.replace("\\\n", "").splitlines()
    prompted = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    lines = (" ".join(re.sub(r"(^|\s)#.*", "", line).split()) for line in prompted or lines)
    return [line for line in lines if line]


def holds_commands(code):
    if code.kind == "span":
        return code.text.startswith("landfall ")
    return code.kind == "sh" or (code.kind == "indented" and any(map(STARTS_A_COMMAND.match, code.text.splitlines())))


ALL = [Command(code, line) for code in manual.CODE if holds_commands(code) for line in lines_of(code)]


def is_only_a_name(command):
    """As in "`landfall load` has no state"."""
    return command.code.kind == "span" and re.fullmatch(r"landfall [a-z-]+( --source)?", command.text)


def instances(text):
    """A synopsis gives a command without its options, one with them all, and one for each of `a|b`."""
    option = re.compile(r" \[([^\]]+)\](?:\.\.\.)?")
    if choices := re.search(r"\w+(\|\w+)+", text):
        texts = [text.replace(choices[0], choice) for choice in choices[0].split("|")]
    else:
        texts = [option.sub("", text), option.sub(r" \1", text)]
    placeholder = "|".join(sorted(map(re.escape, PLACEHOLDERS), key=len, reverse=True))
    filled = (re.sub(rf"(?<!\S)({placeholder})(?!\S)", lambda word: PLACEHOLDERS[word[0]], text) for text in texts)
    return list(dict.fromkeys(map(rerooted, filled)))
