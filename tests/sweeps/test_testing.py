from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from sweeps import Unavailable
from sweeps.checks import check_console
from sweeps.testing import run_pass
from tests.support.records.tickets import closing, refs, tickets


def test_it_runs_one_pass_at_a_later_time_inside_a_tests_transaction(lab):
    closing(lab, limit=1)
    with transaction.atomic():
        tickets(2, age=timedelta(days=-1))
        assert run_pass("lab.close_tickets").due == 0
        assert run_pass("lab.close_tickets", at=timezone.now() + timedelta(days=2)).done == 2
        transaction.set_rollback(True)
    assert refs("closed") == set()


def test_a_failure_is_raised_with_its_traceback_unless_it_is_expected(lab):
    closing(lab, bad={"t0", "u0"})
    tickets(1)
    with pytest.raises(AssertionError, match=r"(?s)Traceback.*ValueError: Ticket t0 is spoiled"):
        run_pass("lab.close_tickets")
    tickets(1, "u")
    assert run_pass("lab.close_tickets", check=False).failed == 1
    with pytest.raises(LookupError, match=r"Did you mean 'lab\.close_tickets'"):
        run_pass("lab.close_ticket")


def test_an_unavailable_service_is_raised_too(lab):
    closing(lab, bad={"t0"}, error=Unavailable("No route"))
    tickets(1)
    with pytest.raises(AssertionError, match="unavailable: No route"):
        run_pass("lab.close_tickets")


def test_what_the_console_lacks_is_a_warning(settings):
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "messages" not in each]
    [warning] = check_console()
    assert warning.msg == "For the console, add MessageMiddleware to MIDDLEWARE."
