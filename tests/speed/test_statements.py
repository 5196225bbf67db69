"""A batch takes as many statements for hundreds of records as for a few."""

import re

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.frame.seeding import Backlog
from benchmarks.workloads import carts, generations, grants, items, orders, request_keys
from sweeps.declarations import pass_named
from sweeps.models import Workspace
from sweeps.models.owned import Owned
from tests.support.product import run, tune

# These are read again whenever some time has passed.
CONTROLS = re.compile(r'FROM "sweeps_(schedule|passsetting|workspace)"')

BACKLOGS = {
    carts.WORKLOAD.pass_name: carts.seed,
    orders.WORKLOAD.pass_name: orders.seed,
    grants.WORKLOAD.pass_name: grants.seed,
    request_keys.WORKLOAD.pass_name: request_keys.seed,
    items.EXPIRING.pass_name: items.seed_expired,
    items.RANKING.pass_name: items.seed_overdue,
    items.PLANNING.pass_name: items.seed_overdue,
    generations.FAILING.pass_name: generations.seed_abandoned,
    generations.DELETING.pass_name: generations.seed_old,
}


@pytest.fixture(autouse=True)
def ids_from_one(database):
    models = [Workspace, User, *(each for each in apps.get_models() if issubclass(each, Owned))]
    sequences = [{"table": each._meta.db_table, "column": "id"} for each in models]
    for statement in connection.ops.sequence_reset_by_name_sql(no_style(), sequences):
        connection.cursor().execute(statement)


@pytest.mark.parametrize("name", BACKLOGS)
def test_a_larger_batch_takes_no_more_statements(name):
    pass_ = pass_named(name)
    BACKLOGS[name](Backlog(210, workspaces=1, one_in=1))

    def statements(size):
        tune(name, limit=size)
        with CaptureQueriesContext(connection) as captured:
            assert run(pass_.sweep, only_passes=[pass_])[pass_.name].done == size
        return sum(not CONTROLS.search(each["sql"]) for each in captured)

    statements(2)  # The first also creates what a workspace needs once.
    assert statements(2) == statements(200)
