"""`manage.py`, which an installed package calls `sweepconsole`."""

import gc
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from sweepconsole import __version__


def _set_up() -> None:
    """What is loaded here lives as long as the process, so no collection need ever look at it."""
    gc.disable()
    django.setup()
    gc.freeze()
    gc.enable()


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(f"Sweep Console {__version__}")
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sweepconsole.settings")
    try:
        # Django would put off a settings error, and then report the command as unknown.
        _set_up()
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"Cannot use the database: {str(error).strip().splitlines()[0]}")
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Keep the final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
