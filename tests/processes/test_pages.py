"""What every page must do in a browser: be accessible, fit a phone, and refresh politely."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from sweeps.models import Endpoint, Workspace
from tests.support import browser, console
from tests.support.browser import PATIENCE, sees, signed_in
from tests.support.product import in_thread
from tests.support.routes import connection

pytestmark = [
    pytest.mark.sqlite,
    pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium."),
]
expect.set_options(timeout=PATIENCE)

SERIOUS = """async (options) => (await axe.run({resultTypes: ["violations"], ...options}))
    .violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes[0].html.slice(0, 150)}`)"""
OVERFLOW = "document.documentElement.scrollWidth > innerWidth"
# What the page's timer does, without the wait.
REFRESH = """htmx.ajax("GET", location.href, {source: "[hx-get]"}).catch(() => {})"""


def test_axe_finds_nothing_serious_in_either_theme_and_the_csp_blocks_nothing(installation):
    console.fill(2)
    paths = [
        url
        for name, url in console.pages().items()
        if name not in ("sweeps:export", "sweeps:record")
    ]
    tabs = ("", "members/", "tokens/", "endpoints/", f"endpoints/{Endpoint.objects.get().pk}/")
    own = connection(Workspace.objects.get(slug="acme"), "Stripe acct_1NvXk2LkdIwHu7ix (test mode)")
    tabs += tuple(
        f"connections/{each}" for each in ("", "new/stripe/", "new/supplier/", f"{own.pk}/")
    )
    paths += [
        "/settings/",
        "/settings/workspaces/acme/alerts/",
        *(f"/settings/workspaces/acme/{tab}" for tab in tabs),
        "/accounts/login/",
        *(f"/accounts/second-factor/{path}" for path in ("", "app/add/")),
    ]
    faults = {}
    with signed_in(installation.up(command="serve")) as page:
        page.add_init_script(AXE_SCRIPT)
        for path in paths:
            page.set_viewport_size({"width": 1280, "height": 900})
            page.emulate_media(color_scheme="light")
            response = page.goto(path)
            assert (response.status, "unsafe" in response.headers["content-security-policy"]) == (
                200,
                False,
            )
            found = page.evaluate(SERIOUS, {"preload": False})
            page.set_viewport_size({"width": 360, "height": 700})
            page.emulate_media(color_scheme="dark")
            narrow = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
            found += page.evaluate(SERIOUS, {"preload": False, "runOnly": narrow})
            if found := found + ["It is wider than a phone."] * page.evaluate(OVERFLOW):
                faults[path] = found
        page.goto("/api/v1/docs")
        sees(page, "Place order")
        assert (faults, page.complaints) == ({}, []), faults


def test_live_refresh_yields_to_the_person_and_says_what_it_has_lost(installation):
    console.fill(2)
    serve = installation.up(command="serve")
    with signed_in(serve) as page:
        page.keyboard.press("g"), page.keyboard.press("e")
        page.wait_for_url("**/exceptions/", wait_until="load")
        rows = page.locator("[data-row]")
        before = rows.count()
        (
            page.keyboard.press("j"),
            page.keyboard.press("j"),
            page.keyboard.press("k"),
            page.keyboard.press("x"),
        )
        sees(page, "The 1 selected:")
        in_thread(lambda: console.fill(1, "b") or True)()
        sees(page, "Not refreshing while you select or type")  # By its own timer.
        assert (rows.count(), page.locator("[name=picked]").first.is_checked()) == (before, True)
        page.keyboard.press("x")
        page.evaluate(REFRESH)
        assert rows.count() > before

        page.keyboard.press("Enter")
        page.get_by_label("New note").fill("Half a thou")
        page.get_by_role("heading", level=1).click()
        page.evaluate(REFRESH)
        expect(page.get_by_label("New note")).to_have_value("Half a thou")

        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.evaluate(
            "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
        )
        page.evaluate(REFRESH)
        page.evaluate("delete document.hidden")
        assert asked == []

        in_thread(Session.objects.all().delete)()
        page.evaluate(REFRESH)
        sees(page, "Your sign-in has ended.")
        with page.expect_popup() as opened:
            browser.link(page, "Sign in again").click()
        browser.sign_in(opened.value, "admin", serve.password), opened.value.close()
        page.evaluate(REFRESH)
        browser.button(page, "Add note").click()
        expect(page.get_by_label("New note")).to_have_value("")
        sees(page, "Half a thou")

        page.get_by_label("New note").fill("Half a thou")
        serve.terminate()
        sees(page, "The server is not answering.")
        expect(page.get_by_label("New note")).to_have_value("Half a thou")
