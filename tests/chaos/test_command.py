from random import Random

import pytest

from tests.chaos import command, storm
from tests.chaos.tampering.guards import GUARDS

pytestmark = pytest.mark.sqlite


def test_with_no_arguments_it_deals_500_faults_of_every_kind_to_the_untouched_product():
    direct, pooled = plans = command.plans(command.parser().parse_args([]))
    decks = [storm.deck(plan, Random(plan.seed)) for plan in plans]
    assert (direct.pooled, pooled.pooled, sum(map(len, decks))) == (False, True, 500)
    assert set(decks[0]) == {*storm.KINDS, storm.BLACKOUT} - {"PgBouncer killed"}
    assert set(decks[1]) == set(storm.KINDS)
    assert {(deck[0], deck[1]) for deck in decks} == {storm.OPENING}
    assert not any(plan.hurried or plan.without for plan in plans)
    assert decks[1] == storm.deck(pooled, Random(pooled.seed))


@pytest.mark.parametrize("name", GUARDS)
def test_a_guard_that_can_be_removed_is_still_in_the_product(name):
    removal = GUARDS[name]()
    if rule := getattr(removal, "in_dict", None):
        assert removal.values.keys() <= rule.keys()
    else:
        assert removal.attribute in vars(removal.getter())
