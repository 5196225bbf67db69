class Problem(Exception):
    """Something a person asked for cannot be done. The message names the cause and the fix.

    Commands and pages show the message with no traceback. The API adds `code`.
    """

    code = "conflict"


class Taken(Problem):
    """Another record has that name."""

    code = "already_exists"


class Invalid(Problem):
    """One field's value has the right type, but is not acceptable."""

    code = "invalid"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
