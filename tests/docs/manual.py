"""Finds the code blocks, code spans and result tables of README.md and docs/."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]

BLOCK = re.compile(
    r"^ *(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<fenced>(?:.*\n)*?) *(?P=fence)$"
    r"|(?<=\n\n)(?P<indented>(?: {4}.*\n|\n(?= {4}))+)",
    re.MULTILINE,
)
SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
# A table of rows, unlike one of keys, has a column's name in each heading.
RESULT_TABLE = re.compile(r"^((?:\| `\w+`[^|\n]*)+)\|\n\|[-|]+\n((?:\|.*\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class Code:
    page: str
    line: int
    # A fence's language, "indented" or "span".
    kind: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def rest_of_section(self):
        lines = read(self.page).splitlines(keepends=True)[self.line - 1 :]
        return "".join(lines).split("\n##")[0]

    def rows_shown(self):
        """The rows of the first result table below it, by column."""
        table = RESULT_TABLE.search(self.rest_of_section())
        assert table, f"no table of rows follows {self}"
        names = re.findall(r"\| `(\w+)`", table[1])
        rows = [[cell.strip(" `").replace("⏎", "\n") for cell in row.split("|")[1:-1]] for row in table[2].splitlines()]
        return [dict(zip(names, row, strict=True)) for row in rows]


def read(page):
    return (ROOT / page).read_text()


def prose(page):
    """Blocks give way to blank lines, so that line numbers stay."""
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), read(page))


def line_of(match):
    return match.string.count("\n", 0, match.start()) + 1


def code_of(page):
    for block in BLOCK.finditer(read(page)):
        kind = block["language"] if block["fence"] else "indented"
        yield Code(page, line_of(block), kind, textwrap.dedent(block["fenced"] or block["indented"]))
    for span in SPAN.finditer(prose(page)):
        yield Code(page, line_of(span), "span", span[2].replace("\n", " ").strip())


CODE = [code for page in PAGES for code in code_of(page)]


def of_kind(*kinds):
    return [code for code in CODE if code.kind in kinds]


def find(page, phrase):
    """The one block or span of a page that has the phrase."""
    found = [code for code in CODE if code.page == page and phrase in code.text]
    assert len(found) == 1, f"{page} has {len(found)} examples with {phrase!r}"
    return found[0]
