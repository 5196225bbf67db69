"""The names of a rule's passes, services and exceptions, which are stored."""

STUCK_ROW, APPROVAL_NEEDED = "stuck_row", "approval_needed"
ROWS_SKIPPED, REPAIR_UNKNOWN = "rows_skipped", "repair_unknown"

VERBS = ("scan", "check", "report", "approve", "repair")


def of_pass(verb: str, rule: str) -> str:
    """`rule` is `source.rule`."""
    source, _, name = rule.partition(".")
    return f"{source}.{verb}_{name}"


def of_api(source: str) -> str:
    return f"{source} API"
