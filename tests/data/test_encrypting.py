"""The upgrade that encrypts credentials, whichever key `migrate` has."""

from datetime import timedelta

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from sweepconsole.management.commands.migrate import grant_to
from sweeps.actions import keys
from sweeps.db import sqlite
from sweeps.models import Destination, Endpoint
from tests.data.spare import spare_database
from tests.support.product import as_application
from tests.support.servers.postgres import APPLICATION
from tests.support.tables import database_text

RELEASE, BEFORE = "0008_counting_indexes", "0014_owners_and_old_secrets"
URL, SECRET = "https://shop.example/hunter2-path", "whsec_hunter2"
OLD_SECRET, PAGER = "whsec_hunter2-old", "opsgenie://hunter2"


def migrate(name=None):
    """Only the apps that hold secrets, which is several times quicker. Returns the models' rows."""
    executor = MigrationExecutor(connection)
    latest = executor.loader.graph.leaf_nodes("sweeps")
    others = [("sessions", "0001_initial"), *executor.loader.graph.leaf_nodes("mfa")]
    state = executor.migrate([*others, ("sweeps", name or latest[0][1])])
    return lambda model: state.apps.get_model("sweeps", model).objects


def store_plainly(ends_at):
    """Two workspaces' endpoints as the release stored them, and what later versions added."""
    rows = migrate(RELEASE)
    for slug in ("acme", "bolt"):
        home = rows("Workspace").create(slug=slug)
        rows("Endpoint").create(workspace=home, url=URL, secret=SECRET, created_at=ends_at)
    rows = migrate(BEFORE)
    rows("Endpoint").filter(workspace=home.pk).update(old_secrets={OLD_SECRET: ends_at.isoformat()})
    rows("Destination").create(workspace_id=home.pk, url=PAGER, digest="digest-of-hunter2")
    rows("Destination").create(name="the installation's")


def is_exposed(folder):
    if connection.vendor == "postgresql":
        return "hunter2" in database_text()
    return any(b"hunter2" in each.read_bytes() for each in folder.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("key_of_migrate", ["the-servers-key", "a-build-hosts-key"])
def test_the_servers_can_read_every_credential_and_none_stays_plain(
    key_of_migrate, tmp_path, settings
):
    now, settings.SECRET_KEY = timezone.now(), "the-servers-key"
    with spare_database(tmp_path / "db.sqlite3"):
        store_plainly(now + timedelta(hours=1))
        SessionStore().create()
        settings.SECRET_KEY = key_of_migrate
        migrate(), sqlite.empty_log()
        assert is_exposed(tmp_path) == (key_of_migrate != "the-servers-key")

        settings.SECRET_KEY = "the-servers-key"
        if connection.vendor == "postgresql":
            grant_to(APPLICATION)
        with as_application():
            keys.check_at_start()
        assert not is_exposed(tmp_path)
        assert [
            (each.url.reveal(), each.secret.reveal(), each.overlapping_secrets(now))
            for each in Endpoint.objects.order_by("pk")
        ] == [(URL, SECRET, {}), (URL, SECRET, {OLD_SECRET: now + timedelta(hours=1)})]
        own, of_installation = Destination.objects.order_by("pk")
        assert (own.url.reveal(), of_installation.url) == (PAGER, None)
