from django.utils import timezone

from commerce.models import Cart, Movement, Stock
from sweeps.models import Attempt, Event, Run, RunRequest, Schedule, Workspace
from tests.support.product import act, load, run, serve
from tests.support.records.commerce import assert_stock_is_conserved, cart, order, payment, stock
from tests.support.records.tickets import open_exceptions


def click(client, exception, button, **form):
    page = exception.get_absolute_url()
    return client.post(f"{page}{button}/", {"next": page, **form}, follow=True).text


def test_the_page_says_what_failed_and_why(parked, sign_in):
    shown = sign_in("operator").get(parked.get_absolute_url()).text
    for fact in ("Cart stuck-cart", "Parked", "counts 1 as reserved", "StockDrift", "Traceback"):
        assert fact in shown


def test_a_refund_shows_the_amount(sign_in):
    load(stock(), order(status="void", payments=[payment(amount="12.50")]))
    shown = sign_in().get(open_exceptions()[0].get_absolute_url()).text
    assert ("$40.00" in shown, "$12.50" in shown, ">Retry<" in shown) == (True, True, False)


def test_retry_repairs_that_record_alone_in_the_operators_name(parked, sign_in):
    client = sign_in("operator")
    Stock.objects.update(reserved=3)
    load(cart("other"))
    assert "no runner is up" in click(client, parked, "retry")
    serve()
    assert dict(Cart.objects.values_list("ref", "status")) == {
        "stuck-cart": "abandoned",
        "other": "open",
    }
    assert Event.objects.get(kind="cart.abandoned").actor == client.user.username
    assert "Repaired." in client.get(parked.get_absolute_url()).text


def test_a_double_click_makes_one_attempt_and_a_failure_stays_parked(parked, sign_in):
    client = sign_in("operator")
    click(client, parked, "retry")
    assert "s retry is queued" in click(client, parked, "retry")
    serve(), serve()
    assert (parked.attempts.count(), len(open_exceptions(parked=True))) == (2, 1)
    assert "Failed again." in client.get(parked.get_absolute_url()).text


def test_retrying_a_record_that_is_no_longer_due_closes_the_exception(parked, sign_in):
    Cart.objects.update(status="ordered")
    click(sign_in(), parked, "retry")
    serve()
    assert (open_exceptions(), RunRequest.objects.get().result) == ([], "It was no longer due.")


def test_retry_respects_a_pause_and_observing(parked, sign_in):
    client = sign_in()
    Workspace.objects.update(observing=True)
    assert "while its workspace is observing" in click(client, parked, "retry")
    Schedule.objects.create(sweep="checkout", enabled=False)
    assert "while its pass is paused" in click(client, parked, "retry")
    assert not RunRequest.objects.exists()


def test_a_pause_that_comes_after_the_click_still_holds(parked, sign_in):
    Stock.objects.update(reserved=3)
    click(sign_in(), parked, "retry")
    Schedule.objects.create(sweep="checkout", enabled=False)
    serve()
    assert RunRequest.objects.get().result == "Not tried: the pass is paused."
    assert Cart.objects.get().status == "open"


def test_a_retry_whose_process_died_is_reported_and_not_repeated(parked, sign_in):
    click(sign_in(), parked, "retry")
    RunRequest.objects.update(started_at=timezone.now())
    serve()
    assert "Interrupted" in RunRequest.objects.get().result
    assert not Run.objects.filter(trigger="retry").exists()


def test_resolve_needs_a_note(parked, sign_in):
    assert "Add a note" in click(sign_in(), parked, "resolve", note="  ")
    assert open_exceptions() == [parked]


def test_resolve_closes_it_and_a_record_that_is_still_due_is_tried_again(parked, sign_in):
    client = sign_in("operator")
    assert "still due" in click(client, parked, "resolve", note="Counted the shelf")
    parked.refresh_from_db()
    assert (parked.closed_by, parked.resolution) == (client.user.username, "Counted the shelf")
    assert Event.objects.get(kind="exception.resolved").reason == "Counted the shelf"
    assert "stuck-cart" in client.get("/stranded/").text
    assert run()["abandon_expired_carts"].failed == 1
    assert open_exceptions() != [parked]


def test_the_second_person_to_resolve_is_told_of_the_first(parked, sign_in):
    click(sign_in(), parked, "resolve", note="First")
    assert "already closed by" in click(sign_in(), parked, "resolve", note="Second")
    parked.refresh_from_db()
    assert (parked.resolution, parked.cause.open_count) == ("First", 0)


def test_a_registered_action_fixes_the_cause_with_an_audit_trail(parked, sign_in):
    client, stuck = sign_in("operator"), Cart.objects.get()
    act(client, stuck, "Recount reserved stock", note="Bad sync")
    assert Movement.objects.last().note == "reserved recounted from 1 to 3"
    assert Event.objects.get(kind="stock.adjusted").reason == "Bad sync"
    assert_stock_is_conserved()
    assert "no longer applies" in act(client, stuck, "Recount reserved stock")
    assert "no action" in act(client, stuck, "delete")


def test_users_text_stays_text(sign_in):
    markup = "<script>alert(1)</script>"
    load({"type": "workspace", "slug": "acme", "name": markup}, stock(markup))
    load(cart(markup, -60, items=[{"sku": markup, "quantity": 1}]))
    Stock.objects.update(reserved=0)
    run()
    client = sign_in()
    pages = [client.get(path, {"q": markup}).text for path in ("/", "/exceptions/", "/stranded/")]
    pages.append(click(client, open_exceptions()[0], "resolve", note=markup))
    assert all("&lt;script&gt;" in page and markup not in page for page in pages)


def test_it_says_what_the_record_holds_and_keeps_an_owner_and_notes(parked, sign_in):
    client, colleague = sign_in("operator"), sign_in("operator").user.username
    assert "not an operator of this" in click(
        client, parked, "assign", owner=sign_in("viewer").user.username
    )
    click(client, parked, "assign", owner=colleague)
    shown = click(client, parked, "note", note="Asked the <b>warehouse</b>")
    assert all(
        fact in shown for fact in ("3 of MUG", f"<dd>{colleague}</dd>", "Asked the &lt;b&gt;")
    )
    assert "stuck-cart" not in client.get("/exceptions/?mine=on").text


def test_a_snooze_ends_by_itself_or_when_asked(parked, sign_in, travel):
    client = sign_in("operator")

    def is_listed():
        return "stuck-cart" in client.get("/exceptions/").text

    assert ("Snooze ends" in click(client, parked, "snooze", hours=1), is_listed()) == (True, False)
    click(client, parked, "unsnooze")
    assert is_listed()
    click(client, parked, "snooze", hours=1), travel(minutes=61)
    assert is_listed()


def test_a_recurrence_is_marked_and_leads_to_how_it_was_closed(parked, sign_in):
    client = sign_in("operator")
    assert "Recurrence" not in click(client, parked, "resolve", note="Should be fine")
    run()
    [again] = open_exceptions(record_ref="stuck-cart")
    shown = client.get(again.get_absolute_url()).text
    assert ("Recurrence" in shown, f'href="{parked.get_absolute_url()}"' in shown) == (True, True)


def test_every_attempt_can_be_reached(parked, sign_in):
    Attempt.objects.bulk_create(
        Attempt(workspace=parked.workspace, exception=parked, at=timezone.now()) for _ in range(20)
    )
    client = sign_in()
    older = client.get(parked.get_absolute_url()).context["attempts"].older
    assert "StockDrift" in client.get(parked.get_absolute_url(), {"before": older}).text


def test_a_recurrence_shows_the_notes_from_before(parked, sign_in):
    client, first = sign_in("operator"), open_exceptions()[0].get_absolute_url()
    client.post(f"{first}note/", {"note": "Asked the warehouse"})
    client.post(f"{first}resolve/", {"note": "Probably fine"}), run()
    again = client.get(open_exceptions()[0].get_absolute_url()).text
    assert ("Asked the warehouse" in again, "before it came back" in again) == (True, True)
