import tracemalloc
from datetime import timedelta

import pytest

from commerce.models import Cart, Grant
from sweeps.engine.run import budget
from tests.support.product import load, run
from tests.support.records.commerce import add_expired_carts, grant


@pytest.mark.slow
def test_with_200_000_carts_due_a_run_is_bounded_and_other_passes_keep_their_turn(
    monkeypatch, sign_in
):
    monkeypatch.setattr(budget, "LONGEST", timedelta(0))
    load(grant())
    add_expired_carts("c", 200_000)
    result = run()["abandon_expired_carts"]
    assert (result.due, result.done) == (200_000, 500)
    assert Grant.objects.get().status == "expired"
    assert "10,000+" in sign_in().get("/stranded/").text


@pytest.mark.slow
def test_memory_does_not_grow_with_the_backlog():
    def peak(prefix, count):
        add_expired_carts(prefix, count)
        tracemalloc.start()
        try:
            run(drain=True)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak("warm-up", 1)
    assert peak("large", 30_000) < 2 * peak("small", 3_000)
    assert not Cart.objects.filter(status="open").exists()
