from typing import Any

from django.utils import timezone

from sweeps.actions import keys
from sweeps.db import retries, sqlite
from sweeps.db.encryption import current_key
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.models import Runner
from sweeps.problems import Problem
from sweeps.text.escaping import one_line
from sweeps.text.wording import counted


class Command(base.Command):
    help = "Encrypt every stored credential with the current SECRET_KEY."

    def handle(self, **options: Any) -> None:
        preflight.require_migrated()
        _require_the_runners_key()
        self.say(f"Encrypted {counted(keys.rotate(), 'credential')} with the current key.")
        is_erased = sqlite.empty_log()
        found = keys.stored()
        if lost := [each for each in found if each.secret.is_lost]:
            names = retries.read_all_workspaces(lambda: [each.describe() for each in lost])
            raise Problem(
                f"No key here can read {counted(len(lost), 'credential')}:\n"
                + "".join(f"  {one_line(name)}\n" for name in names)
                + "Add the key that encrypted them to SECRET_KEY_FALLBACKS, or enter them again in "
                "Settings. Then run this again."
            )
        if any(each.secret.key_id != current_key().id for each in found):
            raise Problem("A process still writes with an old key. Restart it, and run this again.")
        if not is_erased:
            raise Problem("A long read keeps the old values in SQLite's log. Run this again later.")
        self.say("No stored credential needs an old key. Earlier backups still do.")


def _require_the_runners_key() -> None:
    """Otherwise what is running could read none of its credentials afterwards."""
    if other := Runner.objects.alive(timezone.now()).exclude(key_id=current_key().id).first():
        raise Problem(
            f"The runner {other.name} has another SECRET_KEY than this command, so nothing was "
            "changed. Restart every runner and web server with the new key first."
        )
