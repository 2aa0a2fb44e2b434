"""Inputs of about a given size in bytes. Each writer returns the number of rows that its input should give."""

import bz2
import random
import subprocess
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

PASSWORD = "only for the benchmark"
CITIES = ["Aberdeen", "Bergen", "Cork", "Duluth", "Esbjerg", "Fremantle", "Gdansk", "Halifax"]
SMALL_FILE_BYTES = 2_000
LINES_PER_ORDER = 10
LINES_PER_PAGE = 50


def pieces(piece: Callable[[int], str], size: int) -> list[str]:
    random.seed(size)
    made: list[str] = []
    while size > 0:
        made.append(piece(len(made)))
        size -= len(made[-1])
    return made


def amount() -> str:
    return f"{random.random() * 1000:.2f}"


def day(n: int) -> str:
    return f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}"


def csv_line(n: int) -> str:
    return f"{n},{day(n)},{amount()},{random.choice(CITIES)},ref-{random.getrandbits(48):012x}\n"


def csv_text(lines: list[str]) -> bytes:
    return "".join(["id,day,amount,city,reference\n", *lines]).encode()


def write_csv(path: Path, size: int) -> int:
    lines = pieces(csv_line, size)
    path.write_bytes(csv_text(lines))
    return len(lines)


def write_bzip2(path: Path, size: int) -> int:
    rows = write_csv(path, size)
    path.write_bytes(bz2.compress(path.read_bytes()))
    return rows


def write_members(path: Path, size: int, members: int = 1) -> int:
    lines = pieces(csv_line, size)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for n in range(members):
            archive.writestr(f"orders_{n}.csv", csv_text(lines[n::members]))
    return len(lines)


def write_small_members(path: Path, size: int) -> int:
    return write_members(path, size, max(size // SMALL_FILE_BYTES, 1))


def write_folder(path: Path, size: int) -> int:
    lines = pieces(csv_line, size)
    files = max(size // SMALL_FILE_BYTES, 1)
    path.mkdir()
    for n in range(files):
        (path / f"orders_{n}.csv").write_bytes(csv_text(lines[n::files]))
    return len(lines)


def gpg(home: Path) -> list[str]:
    """A password needs no agent. Its hashing is kept short, since that is the same work for every reader."""
    quiet = ["--batch", "--quiet", "--no-autostart", "--no-symkey-cache", "--pinentry-mode=loopback"]
    return ["gpg", f"--homedir={home}", *quiet, "--s2k-count=65536", f"--passphrase={PASSWORD}"]


def write_openpgp(path: Path, size: int) -> int:
    rows = write_csv(path, size)
    done = subprocess.run([*gpg(path.parent), "--symmetric"], input=path.read_bytes(), capture_output=True, check=True)
    path.write_bytes(done.stdout)
    return rows


def write_x12(path: Path, size: int) -> int:
    """Returns the number of orders."""

    def order(n: int) -> str:
        lines = (
            f"PO1*{line + 1}*{n % 90 + 1}*EA*{amount()}**VP*{random.getrandbits(24)}~\n"
            f"PID*F****{random.choice(CITIES)}~\n"
            for line in range(LINES_PER_ORDER)
        )
        heading = f"ST*850*{n:09}~\nBEG*00*SA*A-{n}**20260105~\nN1*ST*{random.choice(CITIES)}*92*{n % 500}~\n"
        return f"{heading}{''.join(lines)}CTT*{LINES_PER_ORDER}~\nSE*{LINES_PER_ORDER * 2 + 5}*{n:09}~\n"

    orders = pieces(order, size)
    parties = f"*00*{'':10}*00*{'':10}*ZZ*{'ACME':15}*ZZ*{'SHOP':15}"
    head = f"ISA{parties}*260105*0930*U*00401*000000905*0*P*>~\nGS*PO*ACME*SHOP*20260105*0930*17*X*004010~\n"
    path.write_text("".join([head, *orders, f"GE*{len(orders)}*17~\nIEA*1*000000905~\n"]))
    return len(orders)


def write_x12_lines(path: Path, size: int) -> int:
    return write_x12(path, size) * LINES_PER_ORDER


def write_statement(path: Path, size: int) -> int:
    """The entries are nested, and have values before and after them that go into every row."""

    def entry(n: int) -> str:
        party = f"<party><name>{random.choice(CITIES)}</name><account>{random.getrandbits(40)}</account></party>"
        return f'<entry id="{n}"><amount currency="EUR">{amount()}</amount><day>{day(n)}</day>{party}</entry>\n'

    entries = pieces(entry, size)
    head = "<export><made>2026-01-05</made><statement><account>NO17</account>\n"
    path.write_text("".join([head, *entries, "<closing>61.93</closing></statement></export>"]))
    return len(entries)


def write_pdf(path: Path, size: int) -> int:
    """One table runs over all the pages. The size is that of their content, uncompressed. Returns their number."""

    def content(page: int) -> str:
        numbers = range(page * LINES_PER_PAGE, (page + 1) * LINES_PER_PAGE)
        rows = [["Id", "Day", "Amount", "City", "Reference"], *(csv_line(n).strip().split(",") for n in numbers)]
        return "".join(
            f"BT /F 9 Tf {50 + 100 * x} {780 - 14 * y} Td ({cell}) Tj ET\n"
            for y, row in enumerate(rows)
            for x, cell in enumerate(row)
        )

    pages = pieces(content, size)
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    shared = "/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]{shared}>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        stream = zlib.compress(page.encode())
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Length %d/Filter/FlateDecode>>\nstream\n%b\nendstream" % (len(stream), stream))
    with path.open("wb") as file:
        file.write(b"%PDF-1.4\n")
        table = [b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)]
        for number, body in enumerate(objects, 1):
            table.append(b"%010d 00000 n \n" % file.tell())
            file.write(b"%d 0 obj\n%b\nendobj\n" % (number, body))
        trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, file.tell())
        file.writelines([*table, trailer])
    return len(pages)


def write_pdf_lines(path: Path, size: int) -> int:
    return write_pdf(path, size) * LINES_PER_PAGE
