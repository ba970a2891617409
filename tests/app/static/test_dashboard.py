import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import BEARING, KEY, Server, until, wav

NAME = "<img src=x onerror=alert(1)> & Süd"


@pytest.fixture
def page(missing):
    if not (chromium := shutil.which("chromium")):
        missing("needs Chromium")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(timezone_id="Asia/Tokyo", locale="en-GB")
        page.errors, page.addresses = [], []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("request", lambda request: page.addresses.append(request.url))
        yield page


def files(clips):
    return [{"name": f"{index}.wav", "mimeType": "audio/wav", "buffer": clip} for index, clip in enumerate(clips)]


def signed_in(page, server, address):
    page.goto(f"{server.url}/#/{address}")
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")


def test_from_an_empty_install_to_a_resolved_alarm(page, tmp_path):
    def click(name, role="button"):
        page.get_by_role(role, name=name, exact=True).first.click()

    with Server(tmp_path / "data") as server:
        page.goto(server.cli("link").stdout.strip())
        click("Add your first machine", "link")
        assert "link=" not in page.url
        for field, value in (("machine", NAME), ("type", "pump"), ("section", "00")):
            page.locator(f"input[name={field}]").fill(value)
        click("Add")
        page.get_by_label("Recordings to learn from").set_input_files(files(wav(take) for take in range(12)))
        expect(page.get_by_text("12 normal clips so far")).to_be_visible()
        expect(page.locator(".results li")).to_have_count(12)
        click("Train")
        expect(page.get_by_text("This section has a model.")).to_be_visible()
        page.get_by_label("Recordings to judge").set_input_files(files([wav(100)]))
        expect(page.get_by_role("link", name="See and hear")).to_be_visible()

        click("Fleet", "link")
        expect(page.get_by_role("heading", name="Nothing needs attention")).to_be_visible()
        click(f"{NAME} / 00", "link")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Healthy")
        path = "/machines/" + page.url.split("#/section/")[1].replace("/", "/sections/")
        for minute in range(1, 11):
            when = (datetime.now(UTC) + timedelta(minutes=minute)).isoformat()
            server.ok("POST", f"{path}/scores", content=wav(minute, fault=BEARING), params={"recorded_at": when})
        expect(page.get_by_role("heading", level=1)).to_contain_text("Alarm")
        page.get_by_label("False-alarm rate").select_option("0.2")
        expect(page.get_by_text(re.compile("1[01] of the last 11 scores would be flagged"))).to_be_visible()
        click("Zoom in")
        expect(page).to_have_url(re.compile("since="))
        click("All")
        with page.expect_download() as download:
            click("Export CSV")
        assert download.value.path().read_text().count("anomalous") == 10

        page.get_by_text("Review ›").click()  # noqa: RUF001
        click("Acknowledge")
        click("Hear it", "link")
        expect(page.locator("canvas")).to_have_count(2)
        expect(page.locator(".band").first).to_be_visible()
        page.wait_for_function("() => [...document.querySelectorAll('audio')].every((audio) => audio.duration === 2)")
        page.go_back()
        page.get_by_label("What was it?").select_option("fault")
        page.get_by_label("Cause").fill(NAME)
        click("Resolve")
        expect(page.locator("dd", has_text=NAME)).to_be_visible()
        (alarm,) = server.get("/alarms")["items"]
        assert (alarm["verdict"], alarm["acknowledged_by"]) == ("fault", "admin")
        tokyo = datetime.fromisoformat(alarm["raised_at"]) + timedelta(hours=9)
        expect(page.locator("dl")).to_contain_text(f"{tokyo:%H:%M}")

        click("Models", "link")
        page.get_by_label("Recipe").select_option("spectral")
        click("Train")
        click("Roll back")
        click("Settings", "link")
        page.get_by_label("Key name").fill("gateway")
        click("Add key")
        assert server.client(page.locator(".secret").inner_text()).post(f"{path}/scores", content=wav(101)).is_success
        assert page.errors == []
        assert all(address.removeprefix("blob:").startswith(server.url) for address in page.addresses)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator("main.stale")).to_be_visible()


def test_a_shared_link_opens_after_signing_in_by_keyboard_on_a_phone(page, server):
    section = server.section()
    page.set_viewport_size({"width": 375, "height": 700})
    signed_in(page, server, f"section/{section.machine}/00?range=Day")
    expect(page.get_by_role("button", name="Day", exact=True)).to_have_attribute("aria-pressed", "true")
    assert KEY not in page.evaluate("JSON.stringify(localStorage)") + "".join(page.addresses)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert page.errors == []


def test_dropped_clips_keep_the_label_that_was_chosen_at_the_drop(page, server):
    section = server.section()
    signed_in(page, server, f"setup?machine={section.machine}&section=00")
    page.get_by_label("The machine was").select_option("anomaly")
    held = []
    page.route("**/clips?name=0.wav*", lambda route: held.append(route))
    page.get_by_label("Recordings to learn from").set_input_files(files(wav(take) for take in range(3)))
    page.get_by_label("The machine was").select_option("normal")
    until(lambda: page.wait_for_timeout(10) or held)[0].continue_()
    expect(page.locator(".results li", has_text="Faulty")).to_have_count(3)
    assert {clip["label"] for clip in server.get(f"{section.path}/clips")["items"]} == {"anomaly"}


def test_saving_a_setting_keeps_what_somebody_else_set_meanwhile(page, server):
    section = server.section()
    signed_in(page, server, f"section/{section.machine}/00")
    page.get_by_label("Minutes of evidence").fill("7")
    server.ok("PATCH", section.path, json={"muted_until": "2999-01-01T00:00:30Z"})
    expect(page.get_by_label("Mute notifications")).to_have_value("2999-01-01T09:00")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = server.get(section.path)
    assert (saved["min_alarm_minutes"], saved["muted_until"]) == (7, "2999-01-01T00:00:30Z")


def test_a_clip_is_labelled_by_a_double_click_and_a_failed_refit_says_why(page, server):
    (section := server.section(6)).train()
    score = section.score(wav(100))
    server.ok("POST", f"{section.path}/baseline")
    signed_in(page, server, f"score/{score['id']}")
    expect(page.get_by_text("before the section's new baseline")).to_be_visible()
    page.get_by_role("button", name="Normal").dblclick(delay=150)
    page.get_by_role("button", name="Refit now").click()
    expect(page.get_by_text("too few normal clips (1)")).to_be_visible()
    assert page.errors == []


def test_a_wrong_name_adds_no_machine(page, server):
    signed_in(page, server, "setup")
    for field, value in (("machine", "Oops"), ("type", "pump"), ("section", "in/out")):
        page.locator(f"input[name={field}]").fill(value)
    page.get_by_role("button", name="Add").click()
    expect(page.locator("input:invalid")).to_have_value("in/out")
    assert server.http.get("/machines/Oops").status_code == 404
