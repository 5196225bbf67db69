"""A rule's `requires`: what must be true of the database, or finding nothing would mean nothing.

Tables and columns need no entry. The database itself refuses a query that names a missing one.
"""

from sweepconsole.sources.foreign import errors
from sweepconsole.sources.foreign.errors import SourceError
from sweepconsole.sources.foreign.sessions import Session
from sweepconsole.sources.rules.schema import Rule
from sweepconsole.sources.rules.sql import Sql


def check(rule: Rule, session: Session) -> None:
    """Raises `SourceError` for the first requirement that is not met."""
    for name, text in rule.requires.items():
        condition = session.write(Sql.read(text, rule.source.dialect))
        unmet = f"A requirement is not met: {name}."
        try:
            [(is_met,)] = session.rows(f"SELECT CASE WHEN ({condition}) THEN 1 ELSE 0 END")
        except errors.DRIVER_ERRORS as error:
            failure = errors.of_statement(error, rule.source)
            is_refusal = type(failure) is SourceError  # Not an outage, or a lock.
            raise (SourceError(f"{unmet} {failure}") if is_refusal else failure) from None
        if not is_met:
            raise SourceError(unmet)
