import gc
import os
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from _pytest import runner
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import setup_databases, teardown_databases
from django.utils import timezone

from commerce.models import Stock
from sweepconsole import mail_settings, monitoring_settings, service_settings
from sweepconsole.management.commands.migrate import grant_to
from sweepconsole.sources import passes as source_passes
from sweepconsole.sources.rules import loading
from sweeps import Sweep
from sweeps.declare.passes import catalog
from sweeps.engine import preflight
from sweeps.engine.run.dealing import lines
from sweeps.models import Membership
from sweeps.text import secrets
from tests.support import shortcuts, tables
from tests.support.api import Api
from tests.support.installation import Installation, shared_database
from tests.support.product import (
    ApplicationClient,
    in_thread,
    load,
    run,
    run_all,
    run_the_rest,
    tune,
)
from tests.support.records.commerce import assert_stock_is_conserved, cart, item, minutes, stock
from tests.support.records.tickets import WorkspaceFactory, open_exceptions
from tests.support.servers.gateway import Gateway
from tests.support.servers.postgres import APPLICATION
from tests.support.servers.receiver import Receiver
from tests.support.servers.services import TOKEN, Services
from tests.support.servers.smtp import MailServer

SLOW_FOLDERS = [Path(__file__).with_name(name) for name in ("chaos", "processes", "speed")]

# They test pages, mail and outside services, and not what the two databases do differently.
PORTABLE_FOLDERS = [
    Path(__file__).parent / name
    for name in (
        *("attention", "commerce/connections", "commerce/services", "sweepconsole/setup"),
        *("sweeps/monitoring", "sweeps/views", "sweeps/webhooks"),
    )
]


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by marker.
def pytest_collection_modifyitems(items):
    for test in items:
        if test.path.parent in SLOW_FOLDERS:
            test.add_marker(pytest.mark.slow)
        is_portable = any(map(test.path.is_relative_to, PORTABLE_FOLDERS))
        if is_portable and not test.get_closest_marker("sqlite"):
            test.add_marker(pytest.mark.portable)
        for vendor in ("postgresql", "sqlite"):
            if test.get_closest_marker(vendor) and connection.vendor != vendor:
                test.add_marker(pytest.mark.skip(f"Needs {vendor}. `FULL=1 make test` runs both."))
    # Slow tests start first, so that no worker is left with one after the others have finished.
    items.sort(key=lambda test: not test.get_closest_marker("slow"))


def pytest_collection_finish():
    # By default, collecting garbage takes a sixth of the suite's time.
    gc.freeze()
    gc.set_threshold(10_000)
    shortcuts.install()


def pytest_runtest_protocol(item, nextitem):
    """Run the test as usual, but on top of one very large frame.

    CPython keeps frames in 16 KB blocks, and maps and unmaps a block whenever a call crosses a
    boundary, which the ORM's recursion does constantly. The large frame gets a block with room to
    spare for all the calls above it. That saves about 6% of the suite's time.
    """
    return runner.pytest_runtest_protocol(item, nextitem)


pytest_runtest_protocol.__code__ = pytest_runtest_protocol.__code__.replace(co_stacksize=2**16)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # xdist cannot send a lone surrogate, which the tests of hostile text log.
    report.sections = [(n, text.encode(errors="replace").decode()) for n, text in report.sections]
    if report.skipped and os.environ.get("FULL") == "1":
        report.outcome, report.longrepr = "failed", f"FULL=1 allows no skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def migrated(django_db_blocker):
    """The settings give each process a database of its own."""
    with django_db_blocker.unblock():
        made = setup_databases(verbosity=0, interactive=False, serialized_aliases=())
        if connection.vendor == "postgresql":
            grant_to(APPLICATION)
        gc.collect()
        gc.freeze()  # Or each full collection, as in an import, would scan what migrating left.
        yield
        teardown_databases(made, verbosity=0)


@pytest.fixture(autouse=True)
def database(migrated):
    """The engine commits for real, so no test is wrapped in a transaction."""
    yield
    tables.empty()
    if loading.current().path:
        source_passes.install("")


@pytest.fixture
def opens_the_sqlite_file(database):
    """For a test that reads or copies the live database's file itself, not through SQLite.

    Closing the file cancels every lock that this process holds on it, as section 2.2 of
    https://sqlite.org/howtocorrupt.html explains. The next process to use the database would then
    delete the write-ahead log, and a later test would get "disk I/O error". A new connection takes
    the locks again.
    """
    yield
    connection.close()


@pytest.fixture
def lab():
    """An empty sweep. It, and any other that the test declares, is forgotten afterwards."""
    declared = list(catalog)
    yield Sweep("lab", every=timedelta(minutes=1))
    catalog[:] = declared


@pytest.fixture
def travel(monkeypatch):
    """Move the clock, and the database's with it."""
    monkeypatch.setattr(preflight, "database_clock", timezone.now)
    with time_machine.travel(timezone.now()) as traveller:
        yield lambda **delta: traveller.shift(timedelta(**delta))


@pytest.fixture
def gateway():
    with Gateway() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_reply.set()
        server.shutdown()


@pytest.fixture
def configure(settings, monkeypatch):
    """Set the services' environment variables, and read them as a starting process does."""

    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        settings.COMMERCE_SERVICES = service_settings.services()
        settings.COMMERCE_STRIPE = service_settings.stripe_options()
        settings.COMMERCE_TIMEOUT = service_settings.timeout()
        settings.STRIPE_WEBHOOK_SECRET = service_settings.stripe_webhook_secret()
        settings.SWEEPS_WEBHOOK_ALLOWED_NETWORKS = service_settings.webhook_networks()
        secrets.conceal(*service_settings.secrets())
        for name, value in (mail_settings.email() | monitoring_settings.monitoring()).items():
            setattr(settings, name, value)

    return export


@pytest.fixture
def sandbox(configure):
    """All three services, over real HTTP."""
    server = Services(token=TOKEN)
    server.start()
    configure(**server.environment)
    yield server
    server.stop()


@pytest.fixture
def smtp(configure):
    server = MailServer()
    server.start()
    configure(EMAIL_URL=server.url)
    yield server
    server.stop()


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.shutdown()


@pytest.fixture
def api():
    return Api()


@pytest.fixture
def sign_in():
    """A client for a superuser, for staff, or for a member with the given role."""

    def client(role="superuser", workspace="acme", *, staff=False):
        user = User.objects.create_user(
            f"{role}-{User.objects.count()}",
            is_superuser=role == "superuser",
            is_staff=staff or role in ("superuser", "staff"),
        )
        if role in Membership.Role.values:
            home = WorkspaceFactory(slug=workspace)
            Membership.objects.create(user=user, workspace=home, role=role)
        browser = ApplicationClient()
        browser.force_login(user)
        browser.user = user
        return browser

    return client


@pytest.fixture
def installation(tmp_path):
    """Real processes on the test's own database."""
    product = Installation(tmp_path, shared_database())
    yield product
    product.close()


@pytest.fixture
def staged(installation, gateway, tmp_path):
    """The same, with the lab's `staged` sweep."""
    lab = {"LAB_STAGE": str(tmp_path), "LAB_GATEWAY": gateway.url}
    installation.env |= lab | {"DJANGO_SETTINGS_MODULE": "tests.lab.settings"}
    return installation


@pytest.fixture
def fresh(tmp_path):
    """Real processes on a new machine: an empty folder, and nothing else set."""
    product = Installation(tmp_path, {"SWEEPCONSOLE_HOME": str(tmp_path / "home")})
    yield product
    product.close()


@pytest.fixture
def meanwhile(monkeypatch):
    """Commit a change on another connection, after a pass selects and before it claims."""

    def arrange(change):
        take, changes = lines.Line.take, [change]

        def take_then_change(line, count):
            keys = take(line, count)
            if keys and changes:
                in_thread(changes.pop())()
            return keys

        monkeypatch.setattr(lines.Line, "take", take_then_change)

    return arrange


@pytest.fixture
def rejecting():
    """Make the database itself reject any update to the row with a given ref."""
    cursor = connection.cursor

    def freeze(table, ref, column="ref"):
        when = f"WHEN (OLD.{column} = '{ref}')"
        head = f"CREATE TRIGGER frozen BEFORE UPDATE ON {table} FOR EACH ROW {when}"
        if connection.vendor == "sqlite":
            cursor().execute(f"{head} BEGIN SELECT RAISE(ABORT, 'This row is frozen'); END")
        else:
            body = "$$ BEGIN RAISE 'This row is frozen'; END $$"
            cursor().execute(f"CREATE FUNCTION frozen() RETURNS trigger LANGUAGE plpgsql AS {body}")
            cursor().execute(f"{head} EXECUTE FUNCTION frozen()")

    yield freeze
    on_sqlite = connection.vendor == "sqlite"
    cursor().execute("DROP TRIGGER frozen" if on_sqlite else "DROP FUNCTION frozen CASCADE")


@pytest.fixture
def shop(api):
    """With ten mugs and ten cups. Whatever a test does, the stock still adds up afterwards."""
    for sku in ("MUG", "CUP"):
        api.post("/stock", sku=sku, on_hand=10)
    yield api
    assert_stock_is_conserved()


@pytest.fixture
def parked():
    """The exception of a cart in acme that is stranded and parked, because its stock drifted."""
    run_all(), run_the_rest()  # So that every sweep has run.
    load(stock(), cart("stuck-cart", -60, items=[item(quantity=3, hold_expires_at=minutes(60))]))
    Stock.objects.update(reserved=1)
    tune("checkout.abandon_expired_carts", attempts=1)
    run()
    [exception] = open_exceptions(parked=True)
    return exception
