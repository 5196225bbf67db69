"""For the types of record that a domain imports and exports."""

from sweeps.formats import fields
from sweeps.formats.base import Entry, Format, Importable, Load, M, S
from sweeps.formats.parsing import parse_json
from sweeps.formats.shapes import Shape
