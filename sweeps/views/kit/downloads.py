"""CSV downloads that are safe to open in a spreadsheet."""

import codecs
import csv
from collections.abc import Iterable, Sequence
from decimal import Decimal
from tempfile import SpooledTemporaryFile

from django.http import FileResponse

from sweeps.formats import formulas


def csv_download(
    name: str, columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> FileResponse:
    """Write the file first, since a streamed body would query outside the workspace scope."""
    file = SpooledTemporaryFile(1_000_000)  # noqa: SIM115  The response closes it.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    writer.writerow(columns)
    writer.writerows(map(_text, row) for row in rows)
    file.seek(0)
    return FileResponse(
        file, as_attachment=True, filename=name, content_type="text/csv; charset=utf-8"
    )


def _text(cell: object) -> str:
    """A negative amount stays a number, so that a spreadsheet adds it up."""
    return f"{cell:f}" if isinstance(cell, Decimal) else formulas.defuse(str(cell or ""))
