class Problem(Exception):
    """Something a person asked for cannot be done. The message names the cause and the fix.

    Commands and pages show it as it is, with no traceback. The API adds its `code`.
    """

    code = "conflict"


class Taken(Problem):
    """Another record has that name."""

    code = "already_exists"


class Invalid(Problem):
    """One field's value is wrong, in a way that its type could not tell."""

    code = "invalid"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
