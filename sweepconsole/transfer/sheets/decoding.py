"""Find out how a CSV file's text is encoded."""

import re
from typing import IO

from sweepconsole.transfer.reading import marked_encoding
from sweeps.problems import Problem

WINDOWS = "windows-1252"

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BEYOND_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(file: IO[bytes], label: str) -> str:
    """Trust a byte order mark. Otherwise detect UTF-16, then try UTF-8, then use Windows-1252."""
    start = file.read(400)
    file.seek(0)
    if start.startswith(_WORKBOOKS):
        raise Problem(f"{label} is a workbook. Save it as CSV first.")
    if marked := marked_encoding(start):
        return marked
    if start.count(0) > len(start) / 4:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    good = bad = 0
    for number, line in enumerate(file, 1):
        text = line.decode(errors="surrogateescape")
        if _UNDECODED.search(text):
            bad = bad or number
        elif _BEYOND_ASCII.search(text):
            good = good or number
    file.seek(0)
    if good and bad:
        raise Problem(
            f"{label}: line {good} is UTF-8, but line {bad} is not. "
            "Save the file in one encoding, or name it with --encoding."
        )
    return WINDOWS if bad else "utf-8"
