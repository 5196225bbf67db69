import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000  # Milliseconds. It only keeps a failure from hanging.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def chromium():
    """The headless shell is the same engine, and takes half the processor time."""
    names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, [os.environ.get("CHROMIUM", ""), *names])), None)


@contextmanager
def signed_in(up, username="admin", password=None, **options):
    """Django refuses queries inside this block, because Playwright runs an event loop."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_page(base_url=up.url, **options)
        page.set_default_timeout(PATIENCE)
        page.complaints = []
        page.on("console", lambda message: page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.goto("/")
        sign_in(page, username, password or up.password)
        yield page


def sign_in(page, username, password):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_load_state()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def link(page, name):
    return page.get_by_role("link", name=name).first


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE)
