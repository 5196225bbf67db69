"""The very commands in docs/backup.md, on a database that is being written to."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection

from tests.data.populated import populate
from tests.data.spare import spare_database
from tests.data.working import assert_the_product_works
from tests.support.product import load
from tests.support.records.commerce import cart, grant
from tests.support.servers import postgres

CARTS = "SELECT * FROM commerce_cart"
SCHEMA = {
    "sqlite": ["SELECT type, name, sql FROM sqlite_schema", "SELECT * FROM sqlite_sequence"],
    "postgresql": [
        "SELECT relname, relkind, relowner, relrowsecurity, relforcerowsecurity,"
        " COALESCE(relacl, acldefault('r', relowner))::text"
        " FROM pg_class WHERE relnamespace = 'public'::regnamespace",
        "SELECT * FROM pg_policies",
        "SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger WHERE NOT tgisinternal",
        "SELECT conname, convalidated FROM pg_constraint"
        " WHERE connamespace = 'public'::regnamespace",
    ],
}


def documented(step):
    """The block that starts with a comment such as `# Back up SQLite`."""
    name = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}[connection.vendor]
    page = Path("docs/backup.md").read_text()
    return re.search(rf"```sh\n(# {step} {name}.*?)```", page, re.S)[1]


def start(step, folder, home=settings.HOME, role=postgres.OWNER):
    programs = [str(postgres.binaries() or ""), str(Path(sys.executable).parent)]
    env = {
        "PATH": os.pathsep.join([*filter(None, programs), os.environ["PATH"]]),
        "SWEEPCONSOLE_HOME": str(home),
        "DATABASE_OWNER_URL": "postgres://{}@{HOST}:{PORT}/{NAME}".format(
            role, **connection.settings_dict
        ),
    }
    return subprocess.Popen(["sh", "-ec", documented(step)], cwd=folder, env=env)


def everything():
    tables = [f"SELECT * FROM {table}" for table in connection.introspection.table_names()]
    found = {}
    with connection.cursor() as cursor:
        for query in [*tables, *SCHEMA[connection.vendor]]:
            cursor.execute(query)
            found[query] = sorted(map(repr, cursor.fetchall()))
    return found


@pytest.mark.usefixtures("opens_the_sqlite_file")
def test_a_backup_taken_during_writes_restores_one_moment_whole_and_working(
    tmp_path, tmp_path_factory, sandbox, travel
):
    populate(sandbox, tmp_path_factory.mktemp("shop"))
    moments = [everything()]
    backup = start("Back up", tmp_path)
    while backup.poll() is None:
        load(cart(f"during-{len(moments)}", 60, items=[]), grant(f"during-{len(moments)}", 60))
        moments.append(everything())
    assert (backup.returncode, len(moments) > 1) == (0, True)
    assert [file.stat().st_mode & 0o077 for file in tmp_path.iterdir()] == [0]

    # As a crash leaves the folder: on SQLite, with a log of writes that came after the backup.
    load(grant("after"))
    home = shutil.copytree(settings.HOME, tmp_path / "home")
    with spare_database(home / "db.sqlite3"):
        assert start("Restore", tmp_path, home).wait() == 0
        restored = everything()
        [moment] = [each for each in moments if each[CARTS] == restored[CARTS]]
        assert restored == moment
        travel(minutes=2)
        assert_the_product_works(sandbox, ["/exceptions/"])


@pytest.mark.postgresql
def test_a_backup_as_the_plain_role_fails_instead_of_leaving_rows_out(tmp_path, capfd):
    load(grant())
    assert start("Back up", tmp_path, role=postgres.APPLICATION).wait() != 0
    assert re.search("row-level security|permission denied", capfd.readouterr().err)
    assert not (tmp_path / "sweeps.dump").exists()


@pytest.mark.sqlite
def test_a_backup_of_the_wrong_folder_fails_and_keeps_the_last_good_one(tmp_path):
    assert start("Back up", tmp_path).wait() == 0
    good = (tmp_path / "sweeps.sqlite3").read_bytes()
    assert start("Back up", tmp_path, home=tmp_path).wait() != 0
    assert (tmp_path / "sweeps.sqlite3").read_bytes() == good
