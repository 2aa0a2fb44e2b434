"""Writes an xlsx file as Excel does: text in a table of shared strings, dates as styled numbers, all deflated."""

import zipfile
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from string import ascii_uppercase
from xml.sax.saxutils import escape

import duckdb
from shapes import Shape

DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
SCHEMAS = "http://schemas.openxmlformats.org"
SPREADSHEET = f"{SCHEMAS}/spreadsheetml/2006/main"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"
DAY_ZERO = datetime(1899, 12, 30)
DATE_STYLE, TIMESTAMP_STYLE = 1, 2


def relationships(targets: dict[str, str]) -> str:
    entries = "".join(
        f'<Relationship Id="rId{number}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{entries}</Relationships>'


def content_types(parts: dict[str, str]) -> str:
    vendor = "application/vnd.openxmlformats"
    overrides = "".join(
        f'<Override PartName="/xl/{part}" ContentType="{vendor}-officedocument.spreadsheetml.{kind}+xml"/>'
        for kind, part in parts.items()
    )
    default = f'<Default Extension="rels" ContentType="{vendor}-package.relationships+xml"/>'
    return f'<Types xmlns="{SCHEMAS}/package/2006/content-types">{default}{overrides}</Types>'


PARTS = {"worksheet": "worksheets/sheet1.xml", "styles": "styles.xml", "sharedStrings": "sharedStrings.xml"}
FIXED_MEMBERS = {
    "[Content_Types].xml": content_types({"sheet.main": "workbook.xml", **PARTS}),
    "_rels/.rels": relationships({"officeDocument": "xl/workbook.xml"}),
    "xl/_rels/workbook.xml.rels": relationships(PARTS),
    "xl/workbook.xml": f'<workbook xmlns="{SPREADSHEET}" xmlns:r="{RELATIONSHIPS}">'
    '<sheets><sheet name="Orders" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/styles.xml": f'<styleSheet xmlns="{SPREADSHEET}"><fonts count="1"><font/></fonts>'
    '<fills count="1"><fill/></fills><borders count="1"><border/></borders><cellXfs count="3"><xf numFmtId="0"/>'
    '<xf numFmtId="14" applyNumberFormat="1"/><xf numFmtId="22" applyNumberFormat="1"/></cellXfs></styleSheet>',
}


def cell(reference: str, value: object, strings: dict[str, int]) -> str:
    match value:
        case None:
            return ""
        case str():
            return f'<c r="{reference}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'
        case bool():
            return f'<c r="{reference}" t="b"><v>{value:d}</v></c>'
        case datetime():
            return f'<c r="{reference}" s="{TIMESTAMP_STYLE}"><v>{(value - DAY_ZERO) / timedelta(days=1)}</v></c>'
        case date():
            return f'<c r="{reference}" s="{DATE_STYLE}"><v>{(value - DAY_ZERO.date()).days}</v></c>'
    digits = str(value)
    return f'<c r="{reference}"><v>{digits.rstrip("0").rstrip(".") if "." in digits else digits}</v></c>'


def sheet(shape: Shape, rows: int, strings: dict[str, int]) -> Iterator[str]:
    letters = ascii_uppercase[: len(shape.columns)]
    yield f'<worksheet xmlns="{SPREADSHEET}"><dimension ref="A1:{letters[-1]}{rows + 1}"/><sheetData>'
    for number, values in enumerate([tuple(shape.types), *duckdb.execute(shape.query(rows)).fetchall()], 1):
        cells = (cell(f"{letter}{number}", value, strings) for letter, value in zip(letters, values, strict=True))
        yield f'<row r="{number}" spans="1:{len(letters)}">{"".join(cells)}</row>'
    yield "</sheetData></worksheet>"


def shared_strings(strings: dict[str, int]) -> Iterator[str]:
    yield f'<sst xmlns="{SPREADSHEET}" uniqueCount="{len(strings)}">'
    yield from (f"<si><t>{escape(text)}</t></si>" for text in strings)
    yield "</sst>"


def write_workbook(path: Path, shape: Shape, rows: int) -> None:
    strings: dict[str, int] = {}
    members = {
        **FIXED_MEMBERS,
        f"xl/{PARTS['worksheet']}": "".join(sheet(shape, rows, strings)),
        f"xl/{PARTS['sharedStrings']}": "".join(shared_strings(strings)),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), DECLARATION + text, zipfile.ZIP_DEFLATED)
