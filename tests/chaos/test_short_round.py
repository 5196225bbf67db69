from dataclasses import replace
from pathlib import Path

import pytest

from tests.chaos import checker, report, rounds, storm
from tests.chaos.clock import Clock
from tests.chaos.plan import Plan
from tests.support.servers import pgbouncer

DOCTORING = checker.read(Path(__file__).with_name("doctoring.sql"))


def fires(connection, spoiling):
    [check] = [each for each in checker.CHECKS if each.name == spoiling.name]
    with connection.transaction(force_rollback=True):
        connection.execute("SET LOCAL session_replication_role = replica")  # No triggers.
        connection.execute(spoiling.sql)
        return bool(checker.violations(connection, [check]))


@pytest.mark.postgresql
@pytest.mark.skipif(not pgbouncer.binary(), reason="Needs PgBouncer.")
def test_one_fault_of_each_kind_breaks_no_promise_and_each_check_would_have_noticed():
    """One test, since the round's end state is what there is to doctor."""
    plan = Plan(len(storm.KINDS), seed=1, pooled=True, hurried=True)
    with rounds.played(plan, Clock(), print) as outcome:
        assert outcome.passed, report.summary([outcome])
        assert sorted(outcome.dealt) == sorted(storm.KINDS)

        assert {each.name for each in DOCTORING} == {each.name for each in checker.CHECKS}
        with outcome.world.connect() as connection:
            assert [each.promise for each in DOCTORING if not fires(connection, each)] == []

        idle = replace(outcome, hits=0, work=outcome.work | {"refunds": 0})
        assert not idle.passed
        assert "Too few refunds: 0." in report.summary([idle])
        assert f"Only 0 of {plan.faults} faults struck a run." in report.summary([idle])
