"""For the types of record that a domain imports and exports."""

from sweeps.formats.base import Entry, Format, Importable, Load, M, S
from sweeps.formats.fields import (
    LARGEST_AMOUNT,
    LARGEST_COUNT,
    MOST_CHILDREN,
    STORABLE,
    WORD,
    Amount,
    Children,
    Count,
    Deadline,
    Flag,
    Label,
    LongText,
    Metadata,
    Name,
    Period,
    Prose,
    Quantity,
    Text,
    Time,
    checked_by,
)
from sweeps.formats.parsing import parse_json
from sweeps.formats.shapes import Shape
