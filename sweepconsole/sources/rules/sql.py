"""Read just enough of a rule's SQL to bind its values, and to know what a statement changes.

The SQL is the source's own, so it is split into words and never rewritten. Quoted text is one word,
which keeps a `%`, `:` or `;` inside it from meaning anything.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self, TypeAlias

Dialect: TypeAlias = Literal["postgresql", "mysql", "sqlite"]

_TEXT, _ESCAPED_TEXT = r"'(?:[^']|'')*'", r"'(?:[^'\\]|''|\\.)*'"
_QUOTED, _BACKTICKED = r'"(?:[^"]|"")*"', r"`(?:[^`]|``)*`"
# Each dialect's line comments, texts and quoted names.
_SYNTAX = {
    "postgresql": ("--", rf"[Ee]{_ESCAPED_TEXT}|{_TEXT}|(?P<tag>\$\w*\$).*?(?P=tag)", _QUOTED),
    "mysql": (r"--(?=\s)|#", rf'{_ESCAPED_TEXT}|"(?:[^"\\]|""|\\.)*"', _BACKTICKED),
    "sqlite": ("--", _TEXT, rf"{_QUOTED}|{_BACKTICKED}|\[[^\]]*\]"),
}
# Left open, one of these would turn the values after it into text, or let a value end it.
_OPENING = re.compile(r"""['"`]|/\*|(?<!\w)\$\w*\$""")
_OPERATORS = ("AND", "OR", "NOT", "IN")
_TAKES_JSON_PATH = re.compile("#|jsonb_(set|insert)", re.IGNORECASE)  # Which is written '{name}'.
_VERBS = ("UPDATE", "INSERT", "DELETE")

# What a web page or a word processor puts in place of a space or a quote.
PASTED = re.compile("[\u00a0\u200b\u202f\ufeff\u2018-\u201e]")


def describe_pasted(character: str) -> str:
    return f"It has a {unicodedata.name(character).lower()}, so type that part again"


class Word(NamedTuple):
    kind: str  # space, text, name, placeholder or sign
    text: str
    depth: int = 0  # In parentheses.

    @property
    def name(self) -> str:
        return self.text.strip('"`[]:')


@dataclass(frozen=True)
class Sql:
    words: tuple[Word, ...]

    @classmethod
    def read(cls, text: str, dialect: Dialect) -> Self:
        """Raises `ValueError` unless the text could be one statement, or one part of one."""
        words, depth = [], 0
        for match in _pattern(dialect).finditer(text):
            kind, word = str(match.lastgroup), match[0]
            depth -= word == ")"
            if depth < 0 or (kind == "sign" and _OPENING.fullmatch(word)):
                raise ValueError(f"A {word} has no partner")
            if kind in ("space", "sign") and (pasted := PASTED.search(word)):
                raise ValueError(describe_pasted(pasted[0]))
            words.append(Word(kind, " " if kind == "comment" else word, depth))
            depth += word == "("
        while words and words[-1].text.strip() in ("", ";"):
            words.pop()
        if depth:
            raise ValueError("A ( has no partner")
        if not words or any(word.text == ";" for word in words):
            raise ValueError("Write exactly one statement here")
        return cls(tuple(words))

    @cached_property
    def placeholders(self) -> list[str]:
        return [word.name for word in self.words if word.kind == "placeholder"]

    @property
    def names(self) -> list[str]:
        return [word.name for word in self.words if word.kind == "name"]

    @property
    def may_read(self) -> bool:
        """Whether it has a subquery or calls a function, and so may read other rows."""
        words = [word for word in self.words if word.text.strip()]
        return any(
            word.text.upper() in ("SELECT", "TABLE")
            or (word.kind == "name" and after.text == "(" and word.text.upper() not in _OPERATORS)
            for word, after in pairwise(words)
        )

    def write(self, placeholder: Callable[[str], str], text: Callable[[str], str] = str) -> str:
        return "".join(
            placeholder(word.name) if word.kind == "placeholder" else text(word.text)
            for word in self.words
        ).strip()

    def split(self, *keywords: str) -> tuple["Sql", "Sql"]:
        """Before the first of these outside parentheses, and from it on."""
        before = ""
        for place, word in enumerate(self.words):
            if not word.depth and word.text.upper() in keywords and before != "DISTINCT":
                return Sql(self.words[:place]), Sql(self.words[place:])
            before = word.text.upper().strip() or before
        return self, Sql(())

    @property
    def rest(self) -> "Sql":
        """All but the first word."""
        starts = (place for place, word in enumerate(self.words, 1) if word.text.strip())
        return Sql(self.words[next(starts, 0) :])

    def __bool__(self) -> bool:
        return bool(self.words)


@dataclass(frozen=True)
class Statement:
    """One statement of a repair. Only these three verbs can be counted and rolled back."""

    sql: Sql

    def check(self, columns: Collection[str]) -> None:
        if self.verb not in _VERBS:
            raise ValueError(f"A statement must start with one of {', '.join(_VERBS)}")
        if self.sql.split("RETURNING")[1]:
            raise ValueError("Leave out RETURNING")
        if self.verb == "UPDATE" and not (self.target.names and self.assigned):
            raise ValueError("Write an update as UPDATE table SET column = value WHERE ...")
        if self.verb == "UPDATE" and self.target.names[0].upper() in ("OR", "IGNORE"):
            raise ValueError("An update must not ignore or replace rows that it conflicts with")
        if self.ignores_the_row and not self.sql.split("WHERE")[1]:
            raise ValueError("Add a WHERE, or each repair would lock the whole table")
        require_listed((f":{name}" for name in self.sql.placeholders), columns)
        has_paths = any(_TAKES_JSON_PATH.match(word.text) for word in self.sql.words)
        for word in self.sql.words:  # Such a statement would match no row, and nothing would fail.
            quoted = re.fullmatch(r"""['"]%?[:{](\w+)}?%?['"]""", word.text)
            if quoted and quoted[1] in columns and not (has_paths and word.text[1] == "{"):
                raise ValueError(f"{word.text} is plain text. Write :{quoted[1]}, with no quotes")

    @property
    def ignores_the_row(self) -> bool:
        """Whether it would update or delete the same rows for every finding."""
        choosing = self.sql.split("SET")[0], self.sql.split("FROM", "WHERE")[1]
        return self.verb != "INSERT" and not any(each.placeholders for each in choosing)

    @property
    def verb(self) -> str:
        return next(iter(self.sql.names), "").upper()

    @property
    def target(self) -> Sql:
        """The part that names the tables to change."""
        return self.sql.rest.split("SET", "WHERE", "VALUES", "VALUE", "SELECT", "(")[0]

    @property
    def table(self) -> str:
        names = [each for each in self.target.names if each.upper() not in ("INTO", "FROM", "ONLY")]
        is_qualified = any(word.text == "." for word in self.target.split("JOIN")[0].words)
        return ".".join(names[: 1 + is_qualified])

    @property
    def assigned(self) -> list[Sql]:
        """The columns that an update sets."""
        found: list[Sql] = []
        rest = self.sql.split("SET")[1].split("FROM", "WHERE", "ORDER", "LIMIT")[0]
        while rest and self.verb == "UPDATE":
            assignment, rest = rest.rest.split(",")
            left = assignment.split("=")[0]
            is_list = left.write(str).startswith("(")
            found += (
                [Sql((each,)) for each in left.words if each.kind == "name"] if is_list else [left]
            )
        return [each for each in found if each.names]


def require_listed(placeholders: Iterable[str], columns: Collection[str]) -> None:
    for placeholder in placeholders:
        if placeholder.strip(":{}") not in columns:
            raise ValueError(f"{placeholder} is not a column that the rule names. Add it to `show`")


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    comment, text, quoted = _SYNTAX[dialect]
    return re.compile(
        rf"(?P<comment>(?:{comment})[^\n]*|/\*.*?\*/)|(?P<text>{text})|(?P<name>{quoted}|\w+)"
        r"|(?P<placeholder>(?<![\w:']):[^\W\d]\w*)|(?P<space>\s+)"
        rf"|(?P<sign>{_OPENING.pattern}|.)",
        re.DOTALL,
    )
