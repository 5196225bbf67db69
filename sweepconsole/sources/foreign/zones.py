"""Find SQL that compares or sets a time with no zone by the database's clock.

With no `time_zone`, that clock is in the server's zone, which need not be the application's.
"""

import re

from sweepconsole.sources.foreign import columns, times
from sweepconsole.sources.foreign.columns import Kind
from sweepconsole.sources.foreign.sessions import Session
from sweepconsole.sources.rules.schema import Rule

_CLOCK = re.compile(
    r"now|today|yesterday|curdate|sysdate|current_date|localtime(stamp)?|from_unixtime"
    r"|(current|clock|statement|transaction|unix)_timestamp"
)


def require_for_sql(rule: Rule, session: Session) -> None:
    """Raises `SourceError`. The column may be in the rule's table, or in any that the SQL names."""
    if rule.source.time_zone:
        return
    for sql in [*rule.conditions, *(each.sql for each in rule.statements if rule.writes)]:
        words = {word.text.strip("'\"`[]").lower() for word in sql.words}
        if not any(map(_CLOCK.fullmatch, words)):
            continue
        named = [
            (schema, table)
            for schema, table in columns.tables(session)
            if table.lower() in words and (schema is None or schema.lower() in words)
        ]
        for place in dict.fromkeys([rule.place, *named]):
            for name, column in columns.of(session, *place).items():
                if column.kind == Kind.LOCAL_TIME and name.lower() in words:
                    raise times.no_zone(name)
