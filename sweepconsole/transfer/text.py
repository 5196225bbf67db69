"""Turn a file's bytes into lines of text, none of which can exhaust memory."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO

from sweeps.problems import Problem

WINDOWS = "cp1252"

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", WINDOWS)
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(file: IO[bytes]) -> str:
    """A CSV file's encoding. The sample leaves out ASCII, since the first accent may come late."""
    import chardet  # noqa: PLC0415  It takes 33 MB, which JSON Lines and exports do not need.

    file.seek(0)
    blocks = enumerate(iter(partial(file.read, 2**16), b""))
    sample = b"".join(islice((each for n, each in blocks if not (n and each.isascii())), 3))
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or WINDOWS


def lines(file: IO[bytes], name: str, encoding: str, longest: int) -> Iterator[str]:
    """Each line with its ending."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    shown = encoding.upper().removesuffix("-SIG")
    try:
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise too_long(f"{name}:{number}", longest)
            if not line.isascii() and _UNDECODED.search(line):
                raise Problem(f"{name}:{number}: the line is not {shown}. Save the file as UTF-8")
            yield line.lstrip("\ufeff")  # Files that were joined have byte order marks inside.
    except UnicodeError:
        raise Problem(f"{name}: its text is damaged, or is not {shown}") from None
    finally:
        with suppress(ValueError):  # The caller may have closed the file already.
            text.detach()


def too_long(place: str, longest: int) -> Problem:
    return Problem(f"{place}: the line is over {longest:,} characters")
