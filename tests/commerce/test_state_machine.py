"""Checkouts, payments, refunds, disputes, faults, time and sweeps, in any order.

Each database has its own fixed seed. To search further, set MACHINE_SEED and MACHINE_EXAMPLES.

One machine runs many checkouts. The other has a few orders whose money keeps changing, while its
reports come late, twice or never. Each delivery, charge and refund is judged by what the product
knew by then. At the end, each difference from the sandbox's books must have an open exception or a
write-off.
"""

import os

import pytest
from django.db import connection
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.commerce.machine.checkouts import Checkouts
from tests.commerce.machine.money import Money


def search(machine, *fixtures, examples, steps):
    """Returns what the examples came across, to show that the search was not too shallow."""
    seen = set()
    seeded = seed(os.environ.get("MACHINE_SEED", connection.vendor))(
        lambda: machine(*fixtures, seen)
    )
    how = settings(
        max_examples=int(os.environ.get("MACHINE_EXAMPLES", examples)),
        stateful_step_count=steps,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seeded, settings=how)
    return seen


@pytest.mark.slow
def test_whatever_happens_nothing_is_lost_or_done_twice(sandbox, travel):
    seen = search(Checkouts, sandbox, travel, examples=5, steps=30)
    assert seen >= {"fulfilled", "void", "charges", "refunds", "invoices", "leases", "deliveries"}


@pytest.mark.slow
def test_however_money_changes_the_books_agree_or_a_person_is_told(sign_in, sandbox, travel):
    seen = search(Money, sign_in, sandbox, travel, examples=4, steps=40)
    assert seen >= {"payment.returned", "payment.disputed", "refund.failed", "partial capture"}
    assert seen >= {"order.amended", "order.waived", "order.written_off", "deliveries"}
