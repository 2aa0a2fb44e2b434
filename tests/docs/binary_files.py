"""The files that the manual describes but cannot show."""

import io
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import manual


def parquet():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.parquet")
        duckdb.connect().execute(manual.find("docs/formats/parquet.md", "COPY (").text.replace(path.name, str(path)))
        return path.read_bytes()


def avro():
    def long(number):
        rest, encoded = number << 1, b""
        while rest > 127:
            rest, encoded = rest >> 7, encoded + bytes([rest & 127 | 128])
        return encoded + bytes([rest])

    def string(text):
        return long(len(text.encode())) + text.encode()

    schema, sync, end = manual.find("docs/formats/avro.md", '"fields"').text, bytes(range(16)), long(0)
    sent = int(datetime(2026, 3, 4, 9, 30, tzinfo=UTC).timestamp() * 1000)
    records = string("007") + long(1) + long(sent) + long(2) + string("a") + string("b") + end
    records += string("008") + long(0) + end
    header = b"Obj\x01" + long(1) + string("avro.schema") + string(schema) + end + sync
    return header + long(2) + long(len(records)) + records + sync


def workbook(sheet, rows):
    """A cell is text, an error such as `#N/A`, a number, a date or None."""

    def cell(place, value):
        match value:
            case None:
                return ""
            case datetime():
                return f'<c r="{place}" s="1"><v>{(value - datetime(1899, 12, 30)).days}</v></c>'
            case str() if value.startswith("#"):
                return f'<c r="{place}" t="e"><v>{value}</v></c>'
            case str():
                return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    def relationships(kind, target):
        one = f'<Relationship Id="r1" Type="{office}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="{schemas}/package/2006/relationships">{one}</Relationships>'

    schemas = "http://schemas.openxmlformats.org"
    office, main = f"{schemas}/officeDocument/2006/relationships", f'xmlns="{schemas}/spreadsheetml/2006/main"'
    data = ""
    for number, row in enumerate(rows, 1):
        cells = "".join(cell(f"{chr(ord('A') + column)}{number}", value) for column, value in enumerate(row))
        data += f'<row r="{number}">{cells}</row>'
    sheets = f'<sheets><sheet name="{sheet}" sheetId="1" r:id="r1"/></sheets>'
    styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="15"/></cellXfs>'
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as book:
        book.writestr("[Content_Types].xml", f'<Types xmlns="{schemas}/package/2006/content-types"/>')
        book.writestr("_rels/.rels", relationships("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/workbook.xml", f'<workbook {main} xmlns:r="{office}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", relationships("worksheet", "worksheets/sheet1.xml"))
        book.writestr("xl/styles.xml", f"<styleSheet {main}>{styles}</styleSheet>")
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>")
    return packed.getvalue()


def pdf():
    """The page is set in Courier, so that it looks as it does in the manual."""
    lines = manual.find("docs/formats/pdf.md", "Hex nut").text.splitlines()
    content = "BT /F 10 Tf 14 TL 60 740 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>"
    resources = f"<< /Font << /F {font} >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources {resources} >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    file, index = "%PDF-1.7\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{file}{index}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n".encode()
