"""Match text case-insensitively, with the same result on every database.

SQLite knows the cases of ASCII letters only, and PostgreSQL those of its locale. So the cases of
each letter are spelled out in a regular expression, which both databases and Python read alike.
"""

import re
from typing import Any
from unicodedata import normalize

from django.db.models import Lookup, Q, TextField
from django.db.models.functions import Cast, Collate
from django.db.models.lookups import IContains, IExact, Regex

from sweeps.db.sql.rows import Sql

# Letters that `lower` and `upper` do not pair up: German, Turkish and Greek.
_ALIKE = (
    {"ss", "sS", "Ss", "SS", "ß", "ẞ"},
    {"i", "I", "\N{LATIN SMALL LETTER DOTLESS I}", "İ"},
    {"\N{GREEK SMALL LETTER SIGMA}", "ς", "Σ"},
)


def in_any_case(text: str) -> str:
    """A regular expression for the text in any case, with its accents composed or decomposed."""
    letters = re.findall("[sS]{2}|.", normalize("NFC", text), re.DOTALL)
    return "".join(f"(?:{'|'.join(map(re.escape, _spellings(each)))})" for each in letters)


def _spellings(letter: str) -> list[str]:
    cases = {letter, letter.lower(), letter.upper()}
    cases = cases.union(*(each for each in _ALIKE if letter in each))
    return sorted(cases | {normalize("NFD", each) for each in cases}, reverse=True)


class _Contains(Lookup):
    """A regular expression is several times slower than LIKE, so ASCII is left to LIKE."""

    prepare_rhs = False
    like: type[Lookup] = IContains
    pattern = "{}"

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        return self._compile(compiler, self.lhs, "length(CAST({} AS BLOB))")

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self._compile(compiler, Collate(self.lhs, "C"), "octet_length({})")

    def _compile(self, compiler: Any, without_locale: Any, count_bytes: str) -> Any:
        capitals = self.rhs.upper().replace("İ", "I").replace("ẞ", "SS")
        like, like_params = compiler.compile(self.like(without_locale, capitals))
        if (pattern := self.pattern.format(in_any_case(self.rhs))).isascii():
            return like, like_params
        regex, regex_params = compiler.compile(Regex(self.lhs, pattern))
        column, params = compiler.compile(self.lhs)
        is_ascii = f"length({column}) = {count_bytes.format(column)}"
        sql = f"CASE WHEN {is_ascii} THEN {like} ELSE {regex} END"
        return sql, [*params, *params, *like_params, *regex_params]


class _Equals(_Contains):
    like = IExact
    pattern = "^{}$"


def containing(field: str | Sql, text: str) -> Q:
    return Q(_Contains(Cast(field, TextField()), text))


def equal_to(field: str | Sql, text: str) -> Q:
    return Q(_Equals(Cast(field, TextField()), text))
