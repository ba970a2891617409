from playwright.sync_api import expect

from tests.support import until


def test_a_recipient_keeps_its_choices_and_shows_the_secret_of_its_new_webhook(screen, server, receiver):
    gone, other = server.section(), server.section()
    server.ok("PATCH", f"/machines/{other.machine}", json={"area": "Tank farm"})
    chat = {"name": "fitter", "url": receiver.url.replace("http", "json"), "machines": [gone.machine]}
    path = f"/admin/hooks/{server.ok('POST', '/admin/hooks', json=chat)['id']}"
    server.ok("DELETE", f"/machines/{gone.machine}")
    screen.open("settings/notifications")
    dialog = screen.page.get_by_role("dialog")

    screen.press("Edit", screen.row("fitter").first)
    dialog.locator("[name=name]").fill("foreman")
    screen.answer("Save")
    expect(row := screen.row("foreman").first).to_contain_text("No machine")
    assert server.get(path)["machines"] == []

    screen.press("Edit", row)
    dialog.get_by_text("A webhook's own headers").click()
    for name, value in {"url": receiver.url, "unacknowledged_minutes": "30", "headers": "X-Key: a:b"}.items():
        dialog.locator(f"[name={name}]").fill(value)
    dialog.get_by_label("Tank farm").check()
    dialog.get_by_label("Least severity").select_option("high")
    screen.answer("Save")
    expect(screen.page.locator(".secret")).to_contain_text("whsec_")
    expect(row).to_contain_text("alarms from high, unacknowledged for 30 minutes")
    assert (server.get(path)["areas"], server.get(path)["header_names"]) == (["Tank farm"], ["X-Key"])

    receiver.status = 404
    screen.page.get_by_label("Heartbeat address").fill(receiver.url)
    try:
        screen.press("Set the heartbeat")
        until(lambda: server.get("/admin/heartbeat")["error"])
        screen.poll()
        screen.shows("The heartbeat does not get through")
    finally:
        server.ok("PUT", "/admin/heartbeat", json={"url": None})
        server.ok("DELETE", path)
