"""Under row-level security, PostgreSQL expects few rows. It must not then compare every pair."""

import json

import pytest
from django.utils import timezone

from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill
from benchmarks.workloads import orders
from commerce.models import Payment
from sweeps.db import scope
from sweeps.declare.passes import pass_named
from sweeps.scheduling.settings import CurrentSettings
from tests.support import tables
from tests.support.product import as_application

pytestmark = pytest.mark.postgresql

ORDERS = 2000


def pairs_compared(node):
    own = node.get("Rows Removed by Join Filter", 0) * node["Actual Loops"]
    return own + sum(map(pairs_compared, node.get("Plans", ())))


def test_the_void_rule_does_not_compare_each_order_with_each_payment():
    orders.seed(Backlog(ORDERS, workspaces=1, one_in=1))
    its = {"workspace": 1, "order": Sql("i + 1"), "ref": Sql("'payment-' || i")}
    fill(Payment, ORDERS, **its, status="uncertain", amount=4000, at=YESTERDAY)
    tables.analyze("commerce_order", "commerce_payment")
    pass_ = pass_named(orders.VOID)
    due = pass_.due.records(CurrentSettings().context(pass_, timezone.now()))
    with as_application(), scope.all_workspaces():
        [explained] = json.loads(due.explain(format="json", analyze=True))
    assert pairs_compared(explained["Plan"]) < 10 * ORDERS
