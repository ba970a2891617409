import re
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect
from sqlalchemy import delete

from app.db.tables.plant import Machine
from tests.app.static.screen import DESK, PHONE
from tests.recorder import faulty
from tests.support import Section, wav

TAG, PATH = "P-101A/B", "P-101A%2FB"
ROWS = [f"{TAG};week pump;Hall 0;high;00;1480"] + [
    f"W-{number};week fan;Hall {number % 6};low;{side};990" for number in range(1, 150) for side in ("in", "out")
]


@pytest.fixture
def _removed(server):
    """The other tests' lists stay short."""
    yield
    server.http.delete(f"/machines/{PATH}")
    with server.service() as service:
        service.db.change(delete(Machine).where(Machine.name.startswith("W-")))


def choose(screen, rows):
    content = "\r\n".join(["Machine;Type;Area;Criticality;Section;RPM", *rows]).encode()
    screen.page.get_by_label("Asset list").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})


@pytest.mark.usefixtures("_removed")
def test_from_a_list_of_150_machines_to_a_printed_report(screen, server):
    page = screen.page
    screen.open("assets")
    choose(screen, [*ROWS, "W-150;week fan;Hall 1;urgent;in;990"])
    expect(screen.row("urgent")).to_contain_text("301")
    choose(screen, ROWS)
    screen.shows("Would add 150 machines and 299 sections.")
    assert server.http.get(f"/machines/{PATH}").status_code == 404
    screen.press("Apply")
    screen.said("Added 150 machines")
    expect(screen.row("W-7")).to_have_count(0)
    screen.press("Hall 1")
    screen.press("W-7")
    expect(screen.row("W-7 / ")).to_have_count(2)

    section = Section(server, PATH, "week pump")
    for take in range(12):
        section.add(wav(take))
    section.train()
    for minute in range(12):
        section.score(
            faulty(100 + minute), recorded_at=(datetime.now(UTC) - timedelta(minutes=30 - minute)).isoformat()
        )
    stale = (datetime.now(UTC) - timedelta(hours=2)).isoformat()
    server.ok("POST", "/machines/W-1/speed", json={"rpm": 950, "time": stale})
    screen.follow("Today")
    expect(screen.row(TAG)).to_contain_text(re.compile("High criticality.*Alarm.*Nobody"))
    screen.follow("Review", screen.row(TAG))
    screen.press("Acknowledge")
    screen.fill(assignee="Bo", work_order="WO-7")
    screen.press("Save")
    screen.fill(text="<b>Hot</b> bearing")
    screen.press("Add note")
    Image.new("RGB", (64, 48), "teal").save(photo := BytesIO(), "PNG")
    page.get_by_label("Photo").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": photo.getvalue()})
    screen.press("Add note")
    expect(page.locator(".thread li")).to_contain_text(["<b>Hot</b> bearing", "admin"])
    expect(page.locator(".thread img")).to_have_js_property("naturalWidth", 64)
    page.get_by_label("What was it?").select_option("fault")
    screen.fill(cause="Pitting")
    screen.press("Resolve")
    screen.follow("Today")
    expect(screen.row(TAG)).to_contain_text(re.compile("Known fault.*Pitting.*BoWork order WO-7"))
    page.set_viewport_size(PHONE)
    screen.fits()
    page.set_viewport_size(DESK)

    screen.follow("W-1")
    screen.shows("A stale value is not used.")
    screen.press("Record a missed failure")
    page.get_by_label("When it failed").fill(f"{datetime.now(UTC):%Y-%m-%dT%H:%M}")
    screen.answer("Record")
    screen.shows("None: it was not watched")

    screen.follow("Report")
    expect(screen.row("WO-7")).to_contain_text("Real fault: Pitting")
    expect(page.locator(".totals dd")).to_contain_text(["1Failures with no alarm"])
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.get_by_label("Area").select_option("Hall 0")
    screen.is_headed("Report: Hall 0")
    expect(page.locator(".totals dd")).to_contain_text(["10 still open", "1Real", "0Normal", "0Failures"])
