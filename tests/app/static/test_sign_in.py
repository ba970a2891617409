from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.app.static.screen import Screen
from tests.provider import PROGRAM, Glewlwyd


def sign_in(screen, provider, user):
    """The provider's own page is left out: its cookie is set, and it is told to go on."""
    cookies = provider.browser(user).cookies.items()
    screen.page.context.add_cookies([{"name": name, "value": value, "url": provider.url} for name, value in cookies])
    with screen.page.expect_request("**/login.html?*") as asked:
        screen.control("Sign in with your work account", "link").click()
    screen.page.wait_for_url(lambda url: not url.startswith(provider.home))
    screen.page.goto(parse_qs(urlsplit(asked.value.url).query)["callback_url"][0] + "&g_continue")
    screen.rest()


def test_a_person_signs_in_lands_on_the_page_asked_for_and_blocks_another(screen, missing, tmp_path):
    if not PROGRAM:
        missing("needs Glewlwyd")
    with (
        Glewlwyd(tmp_path) as provider,
        provider.server(oidc_admin_groups="it") as server,
        screen.page.context.browser.new_page() as page,
    ):
        own = Screen(page, server)
        own.visit(f"{server.url}/#/settings/keys")
        expect(page.get_by_label("Key")).to_be_hidden()
        sign_in(own, provider, provider.add("<b>Guest</b>", "canteen"))
        own.shows("none of your groups has a role")
        sign_in(own, provider, provider.add("Ann", "it"))
        expect(own.row("<b>Guest</b>")).to_contain_text("No role“canteen”")
        own.press("Block", own.row("Guest"))
        own.answer("Block")
        expect(own.row("Guest")).to_contain_text("Blocked")
        own.follow("Log")
        expect(own.row("Blocked")).to_contain_text("Annperson 2")
        assert own.faults == []
