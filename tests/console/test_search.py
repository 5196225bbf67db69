from commerce.models import Order
from tests.support.product import load
from tests.support.records import cart, grant, order, payment, stock
from tests.support.tickets import closing, tickets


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
        "grants": ("x", "/grants/?q=X&show=all&workspace="),
    }
    assert "bolt" not in page.text


def test_with_nothing_found_it_says_what_it_covers(sign_in):
    load(grant())
    shown = sign_in().get("/search/?q=%25").text
    assert "Nothing matches. The search covers" in shown


def test_the_box_goes_straight_to_the_one_record_that_is_meant(sign_in):
    load(order(lines=[], payments=[payment(provider_ref="pi_9")]), order("o10", lines=[]))
    client, page = sign_in("viewer"), Order.objects.get(ref="o1").get_absolute_url()
    pasted = (" O1 ", "pi_9", "Order o1", '"o1",', "#o1 / MUG")
    assert {client.get("/search/", {"q": text, "go": 1}).url for text in pasted} == {page}
    assert client.get("/search/", {"q": "o", "go": 1}).status_code == 200


def test_the_box_does_not_choose_between_namesakes_or_go_to_anothers_record(sign_in):
    load(grant("x"), grant("x", workspace="bolt"), grant("theirs", workspace="bolt"))
    assert sign_in().get("/search/", {"q": "x", "go": 1}).status_code == 200
    assert "Nothing matches" in sign_in("viewer").get("/search/", {"q": "theirs", "go": 1}).text


def test_a_swept_model_with_no_page_of_its_own_is_found_and_explained(lab, sign_in):
    closing(lab), tickets(1, "ticket-")
    shown = sign_in("viewer").get("/search/", {"q": "ticket-0", "go": 1}, follow=True).text
    assert ("Ticket ticket-0" in shown, "The ticket is open" in shown) == (True, True)
