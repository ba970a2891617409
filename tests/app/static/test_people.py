import re
import socket

from playwright.sync_api import expect

from tests.recorder import DEAD, faulty


def test_a_colleagues_resolve_wipes_no_note_and_the_log_names_both(screen, server, recorder):
    recorder.send(12, faulty)
    (alarm,) = recorder.alarms
    colleague = server.ok("POST", "/admin/keys", json={"name": f"shift {alarm['id']}", "role": "operator"})
    recorder.send(6, lambda _: DEAD)
    screen.open(f"fleet?search={recorder.section.machine}")
    expect(screen.row(f"{recorder.section.machine} / 00").locator(".badge")).to_contain_text(["Alarm", "Sensor fault"])
    screen.open("alarms")
    link = screen.control(f"{recorder.section.machine} / 00", "link")
    expect(link).to_have_attribute("href", re.compile(r"\?since=[^&]+$"))  # it still sounds, so the link has no end
    screen.open(f"alarms/{alarm['id']}")
    screen.page.get_by_label("What was it?").select_option("off")
    screen.fill(note="Stopped for greasing")
    assert server.client(colleague["key"]).post(f"/alarms/{alarm['id']}/resolve").is_success
    screen.poll()
    screen.shows("has resolved this alarm meanwhile")
    expect(screen.page.locator("[name=note]")).to_have_value("Stopped for greasing")
    screen.press("Resolve")
    screen.shows("by admin: It was switched off")
    expect(screen.page.locator(".log")).to_contain_text(colleague["name"])


def test_a_mute_shows_in_the_fleet_and_in_the_log_and_a_viewer_is_offered_no_change(screen, server):
    section = server.section()
    server.ok("PATCH", section.path, json={"muted_until": "2099-01-01T00:00:00Z"})
    viewer = server.ok("POST", "/admin/keys", json={"name": f"viewer {section.machine}", "role": "viewer"})
    screen.open(f"fleet?search={section.machine}", viewer["key"])
    expect(screen.row(f"{section.machine} / 00")).to_contain_text("Muted")
    expect(screen.page.locator("header nav a:visible")).to_contain_text(
        ["Today", "Fleet", "Alarms", "Report", "Models", "Settings"]
    )
    expect(screen.page.get_by_role("link", name="Set-up")).to_have_count(0)
    screen.follow(f"{section.machine} / 00")
    expect(screen.page.locator(".tabs a")).to_have_text(["History", "Clips", "Log"])
    screen.follow("Log")
    expect(screen.row("Muted")).to_contain_text(re.compile("admin.*1 Jan 2099, 09:00"))


def test_a_double_click_makes_one_key_and_one_recipient_whose_state_shows(screen, server, receiver):
    screen.open("settings/keys")
    screen.page.get_by_label("Key name").fill("pressed twice")
    screen.press_twice("Add key")
    expect(screen.row("pressed twice")).to_have_count(1)
    expect(screen.page.locator(".problem:not(:empty)")).to_have_count(0)

    receiver.status = 500
    screen.follow("Notifications")
    screen.page.get_by_label("Recipient", exact=True).fill("control room")
    screen.fill(url=receiver.url)
    screen.press_twice("Add recipient")
    expect(row := screen.row("control room").first).to_contain_text("127.0.0.1")
    screen.press("Send a test", row)
    expect(row).to_contain_text("Failing")
    with screen.holding("/admin/hooks?"):  # or the server's own next try might take the button away
        receiver.status = 200
        with screen.page.expect_response("**/retry") as retry:
            screen.press("Retry now", row)
    assert retry.value.ok
    expect(row).to_contain_text("Working")

    screen.press("Edit", row)
    screen.page.get_by_role("dialog").locator("[value=warning]").check()
    screen.answer("Save")
    screen.said("Saved.")
    (hook,) = [hook for hook in server.get("/admin/hooks")["items"] if hook["name"] == "control room"]
    assert "warning" in hook["kinds"]
    screen.press("Remove", row)
    screen.answer("Remove")
    assert server.http.get(f"/admin/hooks/{hook['id']}").status_code == 404
    screen.follow("Log")
    screen.shows("pressed twice")


def test_a_broker_that_cannot_be_reached_says_so(screen, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        screen.open("settings/mqtt")
        screen.fill(url=f"mqtt://127.0.0.1:{deaf.getsockname()[1]}", username="plant", password="secret")
        screen.press("Save")
        screen.shows("Failing")
        screen.press("Stop publishing")
        screen.answer("Stop publishing")
        expect(screen.page.locator("main .badge")).to_contain_text("Off")
    assert server.get("/admin/mqtt")["url"] is None
