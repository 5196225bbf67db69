"""The names that events give to actors who are not people. No account may take one."""

from django.core.exceptions import ValidationError

from sweeps.declare.context import SYSTEM

IMPORTER = "import"
SHELL = "shell"


def refuse_reserved(username: str) -> None:
    if username.lower() in (SYSTEM, IMPORTER, SHELL, "stripe"):
        raise ValidationError("That name is reserved. Choose another.")
