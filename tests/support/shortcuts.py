"""Quicker ways to the same results, for two things that Django does millions of times in the suite.

The processes that tests start run without them.
"""

from functools import lru_cache

from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models.expressions import BaseExpression

_convert_query = SQLiteCursorWrapper.convert_query


def install():
    BaseExpression.__copy__ = _copy
    SQLiteCursorWrapper.convert_query = _convert_once


def _copy(expression):
    """What `copy.copy` does, without its detour through the pickle protocol."""
    clone = object.__new__(type(expression))
    clone.__dict__ = expression.__getstate__()
    return clone


def _convert_once(cursor, query, *, param_names=None):
    if param_names is None:
        return _with_question_marks(query)
    return _convert_query(cursor, query, param_names=param_names)


@lru_cache(2000)
def _with_question_marks(query):
    return _convert_query(None, query)
