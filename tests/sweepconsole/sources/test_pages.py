import re
from html import unescape

from django.utils.html import strip_tags

from sweepconsole.sources import passes
from sweepconsole.sources.models import Finding
from tests.support.product import act, serve, told, tune
from tests.support.shops import APPROVING, HOLDS, ORDERS, PRIVATE, RELEASE, RELEASING


def text(client, url):
    response = client.get(url)
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(re.sub(r"<(?=[a-z])", " <", response.text))).split())


def test_a_findings_page_shows_the_row_its_conditions_the_repair_and_its_history(shop, sign_in):
    shop.sql("INSERT INTO stock VALUES (?, 9, '')", sku := "<b>O'MUG</b>")
    shop.hold(1, sku=sku), shop.hold(2)
    shop.use(holds=APPROVING, other=HOLDS | {"when": {"Never": "1 = 0"}})
    shop.sweep()
    client, (first, second) = sign_in("operator"), Finding.objects.order_by("pk")
    page = text(client, first.get_absolute_url())
    for shown in (
        f"sku {sku} quantity 1",
        "Yes It is held status = 'held'",
        "UPDATE stock SET reserved = reserved - 1 WHERE sku = '<b>O''MUG</b>';",
        "It waits for a person to approve",
    ):
        assert shown in page
    assert (PRIVATE in page, "Report other" in page) == (False, False)
    viewed = sign_in("viewer").get(first.get_absolute_url()).text
    assert ("Approve</button>" in viewed, "waits for a person" in viewed) == (False, True)

    act(client, first, "Approve", note="Checked")
    shop.sql("UPDATE holds SET status = 'paid' WHERE id = 2")
    serve("shop")
    page = text(client, first.get_absolute_url())
    for shown in (
        "Approve: “Checked”",
        "holds.status was held.",
        "stock.reserved was 9.",
        "The repair that was approved UPDATE holds",
    ):
        assert shown in page
    assert "No It is held" in text(client, second.get_absolute_url())
    assert first.get_absolute_url() in client.get("/findings/?show=repaired&rule=shop.holds").text
    assert first.get_absolute_url() not in client.get("/findings/?rule=shop.other").text
    assert client.get("/search/?q=2&go=1")["Location"] == second.get_absolute_url()


def test_approving_many_from_a_rules_list_takes_in_only_that_rule(shop, sign_in):
    shop.hold(1, 2), shop.hold(3, sku="DRIFTED")
    shop.use(mugs=APPROVING | {"when": {"It": "sku = 'MUG'"}}, all=APPROVING)
    shop.sweep()
    client = sign_in("operator")
    assert "by rule: shop.all (3); shop.mugs (2)." in text(client, "/findings/?show=to_approve")
    page = client.get("/findings/?show=to_approve&rule=shop.mugs").text
    [link] = re.findall(r'id="approve-\d+".*?href="(.*?)"', page)
    assert "All 2 that match: Approve" in text(client, link)


def test_a_payment_is_a_condition_that_passes_or_fails(shop, sandbox, sign_in):
    shop.order(1), sandbox.pay(ref="p1"), shop.order(2), sandbox.pay(ref="p2", status="pending")
    shop.use(orders=ORDERS | {"payment": {"column": "intent", "is": "paid"}})
    shop.sweep()
    client = sign_in("viewer")
    paid, pending = (text(client, f.get_absolute_url()) for f in Finding.objects.order_by("ref"))
    assert "Payment Yes The payment has succeeded." in paid
    assert "Payment No The payment is pending." in pending
    assert "It waits until Accounting says that it is paid." in pending


def test_an_edit_that_waits_for_a_restart_shows_and_offers_no_approval(shop, sign_in):
    shop.hold(1)
    shop.use(holds=APPROVING)
    shop.sweep()
    client, url = sign_in("operator"), Finding.objects.get().get_absolute_url()
    assert "has changed" not in text(client, "/sources/")
    assert "Approve</button>" in client.get(url).text
    shop.write(holds=APPROVING | {"after": "45 minutes"})
    assert "The rules file has changed." in text(client, "/sources/")
    page = client.get(url).text
    assert ("Approve</button>" in page, "nothing here will run" in page) == (False, True)


def test_a_finding_of_a_source_that_was_renamed_cannot_be_approved(shop, sign_in):
    shop.hold(1)
    shop.use(holds=APPROVING)
    shop.sweep()
    shop.path.write_text(shop.path.read_text().replace("sources.shop", "sources.store"))
    passes.install(shop.path)
    client, finding = sign_in("operator"), Finding.objects.get()
    assert "no longer applies" in act(client, finding, "Approve")
    assert finding.get_absolute_url() not in client.get("/findings/?show=to_approve").text


def test_a_rule_that_the_brake_has_stopped_says_so(shop, sign_in):
    shop.hold(1, 2)
    shop.use(holds=RELEASING, other=HOLDS)
    tune("shop.repair_holds", brake_floor=1)
    shop.sweep()
    page = text(sign_in("operator"), "/sources/")
    assert re.search("Holds ▲ The brake holds 2 findings[^▲]* Other Report", page)


def test_a_console_with_another_version_of_the_rule_shows_no_repair_and_approves_none(
    shop, sign_in
):
    shop.hold(1)
    shop.use(holds=APPROVING)
    shop.sweep()
    shop.use(holds=APPROVING | {"repair": {"sql": RELEASE[0]}})
    client, finding = sign_in("operator"), Finding.objects.get()
    page = text(client, finding.get_absolute_url())
    assert ("restart the console" in page, "UPDATE" in page) == (True, False)
    assert "no longer applies" in act(client, finding, "Approve")
    passes.install("")
    assert "quantity 1" in text(client, finding.get_absolute_url())


def test_a_source_has_its_health_its_last_scan_and_a_test(shop, sign_in):
    shop.hold(1)
    shop.use(holds=HOLDS)
    client = sign_in("operator")
    assert "Holds Report None yet 0" in text(client, "/sources/")
    shop.sweep()
    assert re.search("shop Healthy.* Holds Report (just now|.* ago) 1", text(client, "/sources/"))
    assert "shop answered, and accepted 1 rule." in told(client, "/sources/shop/test/", {})
    assert sign_in("viewer").post("/sources/shop/test/").status_code == 403
    shop.sql("ALTER TABLE holds DROP COLUMN sku")
    assert "holds: Unknown column 'sku'" in told(client, "/sources/shop/test/", {})
    shop.sweep()
    assert re.search("shop Failing.*Unknown column 'sku'", text(client, "/sources/"))
    assert "shop" in text(sign_in(), "/admin/sweeps/schedule/")


def test_another_workspace_learns_nothing_of_a_source(shop, sign_in):
    shop.hold(1)
    shop.use(zebras=HOLDS | {"about": "Zebras."})
    shop.sweep()
    outsider = sign_in("admin", "bolt")
    for url in ("/", "/sources/", "/findings/", "/sweeps/", "/stranded/", "/exceptions/"):
        assert not re.search("(?i)zebra|/shop/", outsider.get(url).text), url
    for url in (Finding.objects.get().get_absolute_url(), "/sweeps/shop/", "/sweeps/shop/preview/"):
        assert outsider.get(url).status_code == 404
    for url in ("/sources/shop/test/", "/sweeps/shop/run/"):
        assert outsider.post(url).status_code == 404
    assert "Zebras." in text(sign_in("viewer"), "/sweeps/shop/")
