from itertools import chain, product
from unicodedata import normalize

from commerce.models import Grant, Order
from sweeps.db.sql import containing, equal_to
from tests.support.api import endpoint
from tests.support.product import load, run
from tests.support.records.commerce import cart, grant, order, payment, stock
from tests.support.records.tickets import closing, tickets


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
    found = {group.title: (str(group.records[0]), group.more) for group in page.context["groups"]}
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


def test_a_part_of_a_reference_is_listed_and_never_opened(sign_in):
    load(order("20457", lines=[], payments=[payment(provider_ref="pi_91")]))
    client = sign_in("viewer")
    for text in ("2045", "Order 2045", "pi_9"):
        page = client.get("/search/", {"q": text, "go": 1})
        assert (page.status_code, "exactly. These records contain it" in page.text) == (200, True)
    assert "Payment provider ref: <mark>pi_9</mark>1" in page.text
    assert "<mark>pi_9</mark>1" in client.get("/orders/", {"q": "pi_9"}).text


def test_an_exact_match_is_opened_however_many_newer_records_contain_it(sign_in):
    paid = [[payment(ref=f"p{n}", provider_ref=f"pi_9{n or ''}")] for n in range(12)]
    load(*(order(f"o{n}", lines=[], payments=each) for n, each in enumerate(paid)))
    opened = sign_in("viewer").get("/search/", {"q": "PI_9", "go": 1}).url
    assert opened == Order.objects.get(ref="o0").get_absolute_url()


def test_case_is_ignored_in_any_alphabet_and_nothing_else_is():
    spellings = [
        ("Müller", "MÜLLER", "Mu\N{COMBINING DIAERESIS}ller"),
        ("Muller", "MULLER"),
        ("Weiß", "WEISS", "weiss"),
        ("Y\N{LATIN SMALL LETTER DOTLESS I}lmaz", "YILMAZ"),
        ("İpek", "ipek"),
        ("Жуков", "ЖУКОВ"),
        ("Οδός", "ΟΔΌΣ"),
        ("é.*(%_\\", "É.*(%_\\"),
    ]
    load(*(grant(f"g{n}", holder=name) for n, name in enumerate(chain(*spellings))))
    holders = Grant.objects.values_list("holder", flat=True)
    for names in spellings:
        stored = {normalize("NFC", name) for name in names}
        for name, compare in product(names, (containing, equal_to)):
            found = [normalize("NFC", each) for each in holders.filter(compare("holder", name))]
            assert (set(found), len(found)) == (stored, len(names)), name


def test_every_box_ignores_the_case_of_accented_letters(sign_in):
    endpoint("https://shop.test/", "order.voided")
    load(order("müller-1", lines=[]), cart("müller-1", items=[]), grant(holder="müller-1"))
    run()
    client = sign_in("viewer")
    paths = ["/search/", "/orders/", "/carts/", "/grants/", "/audit/", "/webhooks/"]
    for path, more in [*((path, {}) for path in paths), ("/exceptions/", {"show": "info"})]:
        assert "müller-1" in client.get(path, {"q": "MÜLLER", **more}).text, path
