"""CSV downloads that are safe to open in a spreadsheet."""

import codecs
import csv
from collections.abc import Iterable, Sequence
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
    writer.writerows((formulas.defuse(str(cell or "")) for cell in row) for row in rows)
    file.seek(0)
    return FileResponse(
        file, as_attachment=True, filename=name, content_type="text/csv; charset=utf-8"
    )
