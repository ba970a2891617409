import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.app.static.screen import PHONE
from tests.support import BEARING, KEY, wav

NAME = "<img src=x onerror=alert(1)> & Süd"


def test_from_an_empty_install_to_a_resolved_alarm(screen, server):
    page = screen.page
    server.clear()
    screen.open("settings")
    screen.press("Sign out")
    screen.shows("Sign in")
    screen.visit(f"{server.url}/#link={server.ok('POST', '/links')['key']}")
    screen.follow("Add your first machine")
    assert "link=" not in page.url
    screen.fill(machine=NAME, type="pump", section="00")
    screen.press("Add")
    screen.drop("Recordings to learn from", {f"{take}.wav": wav(take) for take in range(12)})
    screen.shows("12 files: 12 added")
    screen.shows("12 healthy clips so far")
    screen.press("Train")
    screen.shows("This section has a model.")
    screen.drop("Recordings to judge", {"try.wav": wav(100)})
    screen.shows("See and hear")

    screen.follow("Fleet")
    screen.is_headed("Nothing needs attention")
    screen.follow(f"{NAME} / 00")
    screen.is_headed("Waiting")  # a trial counts for nothing
    path = "/machines/" + page.url.split("#/section/")[1].replace("/", "/sections/")
    for minute in range(1, 11):
        when = (datetime.now(UTC) + timedelta(minutes=minute)).isoformat()
        server.ok("POST", f"{path}/scores", content=wav(minute, fault=BEARING), params={"recorded_at": when})
    screen.poll()
    screen.is_headed("Alarm")
    with page.expect_download() as download:
        screen.press("Export CSV")
    assert download.value.path().read_text().count("anomalous") == 10

    screen.click(page.get_by_text(re.compile("^Review")))
    screen.press("Acknowledge")
    screen.follow("Hear it")
    expect(page.locator(".picture canvas")).to_have_count(2)
    expect(page.locator(".band").first).to_be_visible()
    screen.back()
    page.get_by_label("What was it?").select_option("fault")
    screen.fill(cause=NAME)
    screen.press("Resolve")
    expect(page.locator("dd", has_text=NAME)).to_be_visible()
    (alarm,) = server.get("/alarms")["items"]
    assert (alarm["verdict"], alarm["acknowledged_by"]) == ("fault", "admin")
    screen.shows(f"{datetime.fromisoformat(alarm['raised_at']) + timedelta(hours=9):%H:%M}")
    screen.follow("Fleet")
    expect(screen.row(NAME)).to_contain_text("Known fault")

    screen.follow("Settings")
    screen.follow("People and keys")
    page.get_by_label("Key name").fill("gateway")
    screen.press("Add key")
    assert server.client(page.locator(".secret").inner_text()).post(f"{path}/scores", content=wav(101)).is_success

    page.context.set_offline(True)
    screen.poll()
    expect(page.locator("#banner")).to_contain_text("cannot be reached")
    expect(page.locator("main.stale")).to_be_visible()


def test_a_shared_link_opens_on_a_phone_with_large_text(screen, server):
    (section := server.section()).score(wav(0))
    screen.page.set_viewport_size(PHONE)
    screen.open(f"section/{section.machine}/00?range=Day")
    expect(screen.control("Day")).to_have_attribute("aria-pressed", "true")
    assert KEY not in screen.page.evaluate("JSON.stringify([localStorage, performance.getEntries()])")
    screen.page.evaluate("document.documentElement.style.fontSize = '200%'")
    screen.fits()
    for link in screen.page.locator("header nav a").all():
        expect(link).to_be_in_viewport(ratio=1)


def test_messages_for_programs_stay_off_the_screen(screen):
    screen.open("")
    messages = {
        "It is here already. Change it with `PATCH /api/v1/clips/193`.": "It is here already.",
        "It is old. If it should count, add reviewed=true.": "It is old.",
        "Domain 'winter' has 3 normal clips.": "Operating condition “winter” has 3 healthy clips.",
        "Too few in domain 'source'.": "Too few in the usual operating condition.",
        "There is no machine 'a=b. `domain`'. It's gone.": "There is no machine “a=b. `domain`”. It's gone.",
    }
    shown = screen.page.evaluate("async (all) => all.map((await import('/static/words.js')).plain)", list(messages))
    assert shown == list(messages.values())
