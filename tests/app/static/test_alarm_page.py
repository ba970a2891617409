import re

from playwright.sync_api import expect

from tests.app.diagnosis.alarms import raised, shaken
from tests.app.static.screen import PHONE
from tests.recorder import faulty
from tests.support import PUMP

RAMBLING = "<b>It rattled</b>, and " * 80


def test_an_alarm_is_explained_once_the_bearing_is_entered_and_prints_on_one_page(screen, server, recorder):
    section, page = recorder.section, screen.page
    server.ok("PATCH", section.path, json={"rpm": PUMP.rpm})
    server.ok("POST", f"{raised(recorder)}/resolve", json={"verdict": "fault", "cause": "pitting", "note": RAMBLING})
    while recorder.state != "healthy":
        recorder.send(5)
    alarm = server.ok("POST", f"{raised(recorder)}/acknowledge", json={"note": RAMBLING})["id"]

    screen.open(f"alarms/{alarm}")
    screen.shows(re.compile(r"^Impacts \d+ times a second \(3\.\d+ times a turn\); "))
    screen.shows("Sounds like pitting")
    screen.follow("the bearing's frequencies")
    *_, score = recorder.send(8, faulty)  # enough for a trend, which takes room on the paper
    screen.fill(outer="160", inner="245.4", ball="209")
    screen.press("Save the bearing")
    screen.shows("If they are in Hz")
    screen.fill(at_rpm="2708")
    screen.press("Save the bearing")
    screen.shows("outer race 3.545, inner race 5.437")
    screen.press("From its geometry")
    screen.fill(count="9", element="39", pitch="7.94")
    screen.press("Work out and save")
    screen.shows("must be the larger")
    screen.fill(element="7.94", pitch="39.04")  # a 6205, whose frequencies are published
    screen.press("Work out and save")
    screen.said("The bearing is saved")
    expect(page.locator("[name=outer]")).to_have_value("3.585")
    assert server.get(section.path)["bearing"] == {"outer": 3.585, "inner": 5.415, "ball": 4.713}

    screen.open(f"alarms/{alarm}")
    screen.shows("which fits the outer race; ")
    screen.shows("Envelope spectrum")
    expect(page.locator(".spectra .name")).to_have_text(["1\u00d7", "O", "I", "R"] * 2)
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.set_viewport_size(PHONE)
    screen.fits()
    screen.open(f"score/{score['id']}")
    screen.is_headed("Clip of")
    screen.shows("Commonly a pit or a crack in the outer race")
    screen.fits()


def test_an_alarm_of_vibration_shows_real_units_and_orders(screen, server):
    section, path = shaken(server)
    screen.open(path[1:])
    screen.shows("which may mean imbalance")
    screen.shows("Velocity spectrum, mm/s RMS")
    screen.shows("Waveform, g")
    assert len(re.findall(rb"/Type /Page\b", screen.page.pdf(format="Letter"))) == 1
    screen.open(f"score/{server.get('/scores', machine=section.machine)['items'][-1]['id']}")
    plots = screen.page.locator(".spectra")
    for choice in ("x", "Orders", "in/s"):
        screen.press(choice, within=plots)
    screen.shows("Velocity spectrum, in/s RMS")
    screen.shows("2 turns")
    for choice in ("Hz", "mm/s"):
        screen.press(choice, within=plots)
    screen.page.set_viewport_size(PHONE)
    screen.fits()
