from commerce.models import Grant
from tests.support.product import load
from tests.support.records.commerce import grant


def test_a_switch_narrows_lists_and_counts_and_shows_in_the_address(sign_in):
    load(grant("ours", -60), grant("theirs", -60, workspace="bolt"))
    client = sign_in()
    page = client.post(
        "/workspace/", {"workspace": "acme", "next": "/grants/?q=rs&before=9"}, follow=True
    )
    assert page.redirect_chain[-1][0] == "/grants/?q=rs&workspace=acme"
    assert (">ours<" in page.text, ">theirs<" in page.text, page.context["console"].stranded) == (
        True,
        False,
        1,
    )
    assert 'href="/stranded/?workspace=acme"' in page.text

    assert ">theirs<" in client.get("/grants/?workspace=").text
    assert client.get(Grant.objects.get(ref="theirs").get_absolute_url()).status_code == 200
    client.post("/workspace/", {"workspace": ""})
    assert ">theirs<" in client.get("/grants/").text


def test_nobody_switches_to_a_workspace_that_is_not_theirs(sign_in):
    load(grant("theirs", workspace="bolt"))
    client = sign_in("admin")
    page = client.post("/workspace/", {"workspace": "bolt", "next": "/grants/"}, follow=True)
    assert ("You have no workspace" in page.text, "theirs" in page.text) == (True, False)
    assert client.get("/grants/?workspace=bolt").status_code == 404
