"""A batch takes as many statements for hundreds of records as for a few."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.frame.seeding import Backlog
from benchmarks.workloads import carts, generations, grants, items, orders, request_keys
from sweeps.declare.passes import pass_named
from tests.support.product import run, tune

pytestmark = pytest.mark.sqlite  # Where Django would split a long statement sooner.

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
