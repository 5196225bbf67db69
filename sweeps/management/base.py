"""The base of every command. Bad input gets one clear message, and never a traceback."""

import signal
from typing import Any, TypeVar

from django.core.management import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError
from django.forms import BaseForm
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from sweeps.checks import CHECKS_TAG
from sweeps.db.retries import DatabaseUnavailable
from sweeps.engine import preflight
from sweeps.models import Workspace
from sweeps.problems import Problem
from sweeps.text.wording import unknown

F = TypeVar("F", bound=BaseForm)

FAILED, BAD_USAGE, LOCKED, INTERRUPTED = 1, 2, 3, 130


def bad_usage(message: str) -> CommandError:
    return CommandError(message, returncode=BAD_USAGE)


class Command(BaseCommand):
    # Django's default checks import every view, so a broken page would stop the sweeps.
    requires_system_checks: Any = [CHECKS_TAG]

    def run_from_argv(self, argv: list[str]) -> None:
        # Treat SIGTERM like Ctrl-C: roll back the current transaction and free the run's lock.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem) from problem
        except (OperationalError, InterfaceError, DatabaseUnavailable) as error:
            raise CommandError(preflight.database_problem(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CommandError(f"Could not read or write: {error}") from error
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=INTERRUPTED) from None

    def say(self, text: str) -> None:
        """Print at once, even into a pipe, since the command may now run for months."""
        self.stdout.write(text)
        self.stdout.flush()


def valid(form: F) -> F:
    if not form.is_valid():
        raise bad_usage(" ".join(f"{name}: {texts[0]}" for name, texts in form.errors.items()))
    return form


def find_workspace(slug: str | None) -> Workspace | None:
    return None if slug is None else workspace_named(slug)


def workspace_named(slug: str) -> Workspace:
    workspaces = Workspace.objects.in_bulk(field_name="slug")
    if slug not in workspaces:
        raise bad_usage(unknown("workspace", slug, workspaces))
    return workspaces[slug]


def progress_bar(*, enabled: bool = True) -> Progress:
    """Draws on standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (enabled and console.is_terminal),
    )
