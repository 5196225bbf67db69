"""`manage.py`, which an installed package calls `sweepconsole`."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from sweepconsole import __version__
from sweeps.startup import exempt_from_gc


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(f"Sweep Console {__version__}")
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sweepconsole.settings")
    try:
        # Django would put off a settings error, and then report the command as unknown.
        with exempt_from_gc():
            django.setup()
        execute_from_command_line()
        sys.stdout.flush()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"Cannot use the database: {str(error).strip().splitlines()[0]}")
    except BrokenPipeError:
        sys.exit(1)  # The reader, such as `head`, has seen enough.
    except OSError as error:
        sys.exit(f"Could not read or write: {error}")
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Otherwise Python's flush at exit would fail too, and change the exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
