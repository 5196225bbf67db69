"""Turn a file's bytes into lines of text, none of which can exhaust memory."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import IO

import chardet

from sweeps.problems import Problem

UNICODE = ("ascii", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8")
WINDOWS = "cp1252"

_BLOCK = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(file: IO[bytes], among: Sequence[str]) -> str:
    """The likeliest of the encodings, or else the last. The sample skips blocks of plain ASCII."""
    file.seek(0)
    blocks = iter(lambda: file.read(_BLOCK), b"")
    sample = b"".join(islice((block for block in blocks if not block.isascii()), 2))
    if len(sample) % _BLOCK and not sample[-1:].isascii():
        sample += b"\n\n"  # The file ends here, so its last byte is not half a character.
    file.seek(0)
    found = chardet.detect(
        sample or file.read(_BLOCK),
        include_encodings=among,
        no_match_encoding=among[-1],
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def lines(
    file: IO[bytes], name: str, encoding: str, longest: int, exempt: str = ""
) -> Iterator[str]:
    """Each line with its ending. One that starts with `exempt` may be longer than `longest`."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    try:
        for number in count(1):
            if not (line := text.readline(longest + 1)):
                return
            if len(line) > longest:
                if not (exempt and line.startswith(exempt)):
                    raise Problem(f"{name}:{number}: the line is over {longest:,} characters")
                line += "" if line.endswith("\n") else text.readline()
            if not line.isascii() and _UNDECODED.search(line):
                why = f"the line is not {encoding.upper()}. Save the file as UTF-8"
                raise Problem(f"{name}:{number}: {why}")
            yield line.lstrip("\ufeff")  # Files that were joined have byte order marks inside.
    except UnicodeError:
        raise Problem(f"{name}: its text is damaged, or is not {encoding.upper()}") from None
    finally:
        with suppress(ValueError):  # The caller may have closed the file already.
            text.detach()
