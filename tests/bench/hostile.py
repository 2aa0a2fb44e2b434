"""Writes the hostile and awkward files that `bounds.py` loads.

Each writer takes a folder, and how many times the usual size to make.
"""

import itertools
import struct
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

Writer = Callable[[Path, int], None]

MIB = 1 << 20
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
ZSTD_BLOCK_BYTES = 128 << 10


def write_zip(path: Path, members: Mapping[str, Iterable[bytes]], method: int = zipfile.ZIP_DEFLATED) -> None:
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, chunks in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(chunks)


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)


def between(head: bytes, chunk: bytes, count: int, tail: bytes) -> Iterable[bytes]:
    return itertools.chain([head], itertools.repeat(chunk, count), [tail])


def repeating_ods(folder: Path, times: int) -> None:
    """One cell stands for a million rows of eleven columns."""
    columns = 11 * times
    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>c{n}</text:p></table:table-cell>' for n in range(columns)
    )
    content = (
        f'<d><table:table table:name="S"><table:table-row>{names}</table:table-row>'
        '<table:table-row table:number-rows-repeated="1000000">'
        f'<table:table-cell office:value="1" table:number-columns-repeated="{columns}"/>'
        "</table:table-row></table:table></d>"
    )
    members = {
        "mimetype": [b"application/vnd.oasis.opendocument.spreadsheet"],
        "META-INF/manifest.xml": [b"<m/>"],
        "content.xml": [content.encode()],
    }
    write_zip(folder / "repeats.ods", members)


def link(kind: str, target: str) -> list[bytes]:
    return [f'<Relationships><Relationship Id="0" Type="{OFFICE}/{kind}" Target="{target}"/></Relationships>'.encode()]


def write_xlsx(path: Path, strings: Iterable[bytes], rows: Iterable[bytes]) -> None:
    """The first string and the first row, which name the one column, are added here."""
    members = {
        "[Content_Types].xml": [b"<Types/>"],
        "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": [b'<workbook><sheets><sheet name="S" r:id="0"/></sheets></workbook>'],
        "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/0.xml"),
        "xl/sharedStrings.xml": itertools.chain([b"<sst><si><t>amount</t></si>"], strings, [b"</sst>"]),
        "xl/worksheets/0.xml": itertools.chain(
            [b'<worksheet><sheetData><row><c t="s"><v>0</v></c></row>'], rows, [b"</sheetData></worksheet>"]
        ),
    }
    write_zip(path, members)


def strings_of(mebibytes: int) -> Iterable[bytes]:
    return itertools.repeat((b"<si><t>" + b"x" * 1024 + b"</t></si>") * 1024, mebibytes)


def huge_strings(folder: Path, times: int) -> None:
    write_xlsx(folder / "strings.xlsx", strings_of(100 * times), [b"<row><c><v>1</v></c></row>"])


def large_strings(folder: Path, times: int) -> None:
    """The strings fit in memory once, but not for each of the sources that read the file."""
    write_xlsx(folder / "strings.xlsx", strings_of(40), [b"<row><c><v>1</v></c></row>" * 20_000 * times])


def shared_formulas(folder: Path, times: int) -> None:
    """Each row has a long formula that others could share, and the last has an index far beyond them.

    The comment takes the sheet off the fast path, to the library that could keep them.
    """
    formula = "1+" * 4000

    def row(index: int) -> bytes:
        return f'<row><c><f t="shared" ref="A1:A2" si="{index}">{formula}1</f><v>1</v></c></row>'.encode()

    rows = map(row, [*range(2000 * times), 10_000_000 * times])
    write_xlsx(folder / "formulas.xlsx", [], itertools.chain([b"<!-- -->"], rows))


def seven_bits(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + seven_bits(number >> 7)


def record(kind: int, body: bytes = b"") -> bytes:
    return seven_bits(kind) + seven_bits(len(body)) + body


def huge_xlsb_record(folder: Path, times: int) -> None:
    """A record of a sheet can be up to 256 MiB long."""

    def text(letters: str) -> bytes:
        return struct.pack("<I", len(letters)) + letters.encode("utf-16-le")

    sheet = record(0x9C, struct.pack("<II", 0, 1) + text("0") + text("S"))
    head = record(0x81) + record(0x94, bytes(16)) + record(0x91) + record(0x00, bytes(17))
    mebibytes = 25 * times
    huge = seven_bits(0x25) + seven_bits(mebibytes * MIB)
    members = {
        "[Content_Types].xml": [b"<Types/>"],
        "_rels/.rels": link("officeDocument", "xl/workbook.bin"),
        "xl/workbook.bin": [sheet + record(0x90) + record(0x84)],
        "xl/_rels/workbook.bin.rels": link("worksheet", "worksheets/0.bin"),
        "xl/worksheets/0.bin": between(head + huge, bytes(MIB), mebibytes, record(0x92)),
    }
    write_zip(folder / "record.xlsb", members)


def long_fields(name: str, head: str, row: str, tail: str, mebibytes: int) -> Writer:
    """`row` is filled in with a number, and with a text of `mebibytes` that does not compress to nothing."""

    def write(folder: Path, times: int) -> None:
        text = "".join(f"{n * 7919 % 1_000_003:07} " for n in range(MIB // 8)) * mebibytes
        rows = ((row % (n, f"n{n} {text}")).encode() for n in range(30 // mebibytes * times))
        write_chunks(folder / name, itertools.chain([head.encode()], rows, [tail.encode()]))

    return write


def long_csv(mebibytes: int) -> Writer:
    return long_fields("long.csv", "id,note\n", '%d,"%s"\n', "", mebibytes)


def long_json(mebibytes: int) -> Writer:
    return long_fields("long.jsonl", "", '{"id":%d,"note":"%s"}\n', "", mebibytes)


def long_xml(mebibytes: int) -> Writer:
    return long_fields("long.xml", "<rows>", "<row><id>%d</id><note>%s</note></row>", "</rows>", mebibytes)


def rejects(folder: Path, times: int) -> None:
    """The column `id` is meant to be declared as a number."""
    write_chunks(folder / "rejects.csv", between(b"id,note\n", b"1,a\n" + b"x,b\n" * 9999, 25 * times, b""))


def long_rejects(folder: Path, times: int) -> None:
    write_chunks(folder / "rejects.csv", between(b"id,note\n1,a\n", b"x" * MIB + b",b\n", 15 * times, b""))


def failing_files(folder: Path, times: int) -> None:
    """Each file has as many rejects as the ledger keeps."""
    for n in range(100 * times):
        (folder / f"{n}.csv").write_bytes(f"id,note\n{n},a\n".encode() + b"x,b\n" * 1000)


def backtracking_log(folder: Path, times: int) -> None:
    (folder / "slow.log").write_bytes((b"a" * 60 + b"\n") * 5000 * times)


def zstd_bomb(honest: bytes, times: int) -> bytes:
    """Gives one frame, which holds `honest` as it is and then 2 GiB of line ends."""

    def header(kind: int, size: int, is_last: bool = False) -> bytes:
        return (size << 3 | kind << 1 | is_last).to_bytes(3, "little")

    pieces = (honest[at : at + ZSTD_BLOCK_BYTES] for at in range(0, len(honest), ZSTD_BLOCK_BYTES))
    stored = b"".join(header(0, len(piece)) + piece for piece in pieces)
    blank = (header(1, ZSTD_BLOCK_BYTES) + b"\n") * (2048 * MIB // ZSTD_BLOCK_BYTES) * times
    return b"\x28\xb5\x2f\xfd\x00\x38" + stored + blank + header(0, 0, is_last=True)


def honest_lines(size: int) -> bytes:
    return b"id,note\n" + b"".join(b"%08d,parcel\n" % n for n in range(size // 16))


def bomb(folder: Path, times: int) -> None:
    (folder / "blank.csv.zst").write_bytes(zstd_bomb(b"", times))


def zipped_bomb(folder: Path, times: int) -> None:
    write_zip(folder / "blank.zip", {"blank.csv.zst": [zstd_bomb(b"", times)]})


def late_bomb(honest_bytes: int) -> Writer:
    def write(folder: Path, times: int) -> None:
        # The limit grows with the file, so the bomb does too.
        scale = times * (1 + honest_bytes // MIB)
        (folder / "late.csv.zst").write_bytes(zstd_bomb(honest_lines(honest_bytes), scale))

    return write
