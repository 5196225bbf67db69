from tests.support.product import load
from tests.support.records import cart, grant, order, stock


def test_it_finds_each_type_with_an_exact_reference_first_and_offers_the_rest(sign_in):
    load(
        stock(),
        cart("x-cart"),
        order(customer="x@example.com"),
        grant("x"),
        grant("x", workspace="bolt"),
    )
    load(*(grant(f"x{n}") for n in range(10)))
    page = sign_in("viewer").get("/search/?q=X")
    found = {
        group.title: (str(group.records[0]), group.more) for group, _ in page.context["groups"]
    }
    assert found == {
        "orders": ("o1", ""),
        "carts": ("x-cart", ""),
        "grants": ("x", "/grants/?q=X&show=all"),
    }
    assert "bolt" not in page.text


def test_with_nothing_found_it_says_what_it_covers(sign_in):
    load(grant())
    shown = sign_in().get("/search/?q=%25").text
    assert "Nothing matches. The search covers" in shown
