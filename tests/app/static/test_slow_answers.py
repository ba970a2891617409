"""Polls and answers come when they like, and must cost the user nothing."""

import re

from playwright.sync_api import expect


def test_a_click_counts_though_its_row_changes_during_it(screen, server):
    server.ok("POST", "/admin/keys", json={"name": "leaver", "role": "viewer"})
    screen.open("settings/keys")
    screen.control("Revoke", within=screen.row("leaver")).hover()
    screen.page.mouse.down()
    server.ok("POST", "/admin/keys", json={"name": "newcomer", "role": "viewer"})
    screen.poll()
    screen.page.mouse.up()
    screen.answer("Revoke")
    screen.shows("newcomer")
    expect(screen.row("leaver")).to_have_count(0)


def test_a_page_that_was_left_takes_no_input_and_one_that_was_overtaken_keeps_quiet(screen, server):
    screen.open(f"machine/{server.section().machine}")
    with screen.holding("/recipes"):
        screen.follow("Models")
        (area := screen.page.locator("[name=area]")).focus()
        expect(area).not_to_be_focused()
        screen.follow("Settings")
    screen.is_headed("Settings")
    expect(screen.page).to_have_url(re.compile("#/settings$"))


def test_a_slow_poll_does_not_draw_over_a_later_one(screen, server):
    path = f"/machines/{server.section().machine}"
    screen.open(path.replace("/machines", "machine"))
    with screen.holding(path):
        screen.poll()
        screen.page.evaluate("() => (watch.holding = null)")
        server.ok("PATCH", path, json={"area": "Hall 2"})
        screen.poll()
    assert screen.page.locator("[name=area]").input_value() == "Hall 2"


def test_what_is_typed_outlasts_a_slow_save_and_an_answer_that_is_cut_off(screen, server):
    path = f"/machines/{server.section().machine}"
    screen.open(path.replace("/machines", "machine"))
    screen.fill(area="Hall 3")
    with screen.holding(path):
        screen.press("Save")
        screen.fill(area="Hall 3, north")
        screen.control("Save").focus()
    screen.page.route(f"**{path}", lambda route: route.fulfill(body='{"name": "M'))
    screen.poll()
    expect(screen.page.locator("#banner")).to_contain_text("cannot be reached")
    expect(screen.page.locator("[name=area]")).to_have_value("Hall 3, north")
