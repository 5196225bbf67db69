"""Every release's database opens in this one. `write_dump.py` adds a release's dump."""

from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from sweepconsole.management.commands.migrate import grant_to
from tests.data.dumps import Dump, contents
from tests.data.spare import spare_database
from tests.data.working import assert_the_product_works
from tests.support import console
from tests.support.postgres import APPLICATION

MEMBERS = "/settings/workspaces/acme/members/"
DUMPS = sorted(Path(__file__).parent.glob("*.jsonl"))


def missing(dump):
    """A migration that moves or rewrites a value on purpose has to say so here."""
    lost, tables = [], contents(apps)
    for payment in tables["commerce_payment"]:
        payment["disputed"] = payment["dispute"] == "open"
    for table, rows in dump.tables.items():
        found = [{name: row.get(name, ...) for name in rows[0]} for row in tables.get(table, ())]
        lost += [(table, row) for row in rows if row not in found]
    return lost


@pytest.mark.parametrize("file", DUMPS, ids=lambda file: file.stem)
def test_a_releases_database_migrates_with_every_record_and_works(file, tmp_path, sandbox, travel):
    dump = Dump.parse(file.read_text(encoding="utf-8"))
    travel(minutes=2, seconds=(dump.taken_at - timezone.now()).total_seconds())
    with spare_database(tmp_path / "db.sqlite3"):
        dump.load()
        call_command("migrate", verbosity=0)
        if connection.vendor == "postgresql":
            grant_to(APPLICATION)
        assert missing(dump) == []
        assert_the_product_works(sandbox, [*console.pages().values(), MEMBERS])
