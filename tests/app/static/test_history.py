import io
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from models.sound.audio import encode
from tests.app.static.screen import PHONE
from tests.support import BEARING, audio, wav

SPIKE = (datetime.now(UTC) - timedelta(days=10)).replace(hour=11, minute=0, second=0, microsecond=0)  # 20:00 in Tokyo


@pytest.fixture(scope="module")
def month(server):
    """Clips every 20 minutes around one spike, then an outage of five days, then some more. The oldest come last."""
    (section := server.section(12)).train()
    times = [SPIKE + timedelta(days=days, minutes=20 * step) for days in (5, 0) for step in range(9, -10, -1)]
    scores = [
        section.score(wav(100 + take, fault=BEARING if time == SPIKE else None), recorded_at=time.isoformat())
        for take, time in enumerate(times)
    ]
    section.spike, section.newest = scores[times.index(SPIKE)], scores[0]
    return section


def spike(screen):
    """The chart, and where the spike is within it in the Month view, at half its height."""
    screen.shows("Which frequencies differ")
    screen.until(
        "() => [...document.querySelectorAll('.uplot')].every((c) => c.clientWidth === c.parentNode.clientWidth)"
    )
    box = (area := screen.page.locator(".u-over").first).bounding_box()
    share = (1.01 - (datetime.now(UTC) - SPIKE) / timedelta(days=30)) / 1.02
    return area, lambda off: {"x": share * box["width"] + off, "y": box["height"] / 2}


def test_a_bucket_is_told_by_its_highest_clip(server, month):
    first, second = server.get(f"{month.path}/history", buckets=2)
    assert (first["score_id"], first["peak_at"]) == (month.spike["id"], month.spike["recorded_at"])
    assert first["drift"] == month.spike["explanation"]["drift"]
    assert (first["clips"], second["clips"]) == (19, 19)


def test_a_spike_has_its_own_time_and_a_near_click_opens_it(screen, month):
    screen.open(f"section/{month.machine}/00?range=Month")
    area, beside = spike(screen)
    expect(screen.page.locator("tbody a").first).to_have_attribute("href", f"#/score/{month.newest['id']}")
    area.hover(position=beside(4))
    expect(screen.page.locator(".readout")).to_contain_text("20:00:00")

    screen.page.mouse.down()
    area.hover(position=beside(100))
    screen.page.mouse.up()
    screen.rest()
    expect(screen.page).to_have_url(re.compile("since="))
    screen.back()
    expect(screen.control("Month")).to_have_attribute("aria-pressed", "true")
    screen.click(area, position=beside(-3))
    expect(screen.page).to_have_url(re.compile(f"score/{month.spike['id']}$"))


def test_a_tap_opens_the_spike_and_fingers_zoom(screen, month):
    screen.page.set_viewport_size(PHONE)
    screen.open(f"section/{month.machine}/00?range=Month")
    area, beside = spike(screen)
    area.tap(position=beside(9))
    screen.is_headed("Clip of")
    expect(screen.page).to_have_url(re.compile(f"score/{month.spike['id']}$"))

    screen.back()
    area, beside = spike(screen)
    area.hover(position=beside(0))  # which scrolls it into view
    x, y = (area.bounding_box()[axis] + beside(0)[axis] for axis in "xy")
    touch = screen.page.context.new_cdp_session(screen.page)
    for kind, apart in (("touchStart", 15), ("touchMove", 35), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(screen.page).to_have_url(re.compile("since="))
    since, until = screen.page.evaluate("[...new URLSearchParams(location.hash.split('?')[1]).values()]")
    assert SPIKE - timedelta(days=7) < datetime.fromisoformat(since) < SPIKE < datetime.fromisoformat(until)


def test_the_line_breaks_at_an_outage_and_not_where_the_pace_changes(screen):
    screen.open("")
    minutes = [*range(10), *range(500, 510), *range(600, 1800, 100)]
    broken = screen.page.evaluate(
        """async (minutes) => {
          const { laidOut } = await import("/static/charts/buckets.js");
          const times = minutes.map((minute) => new Date(60000 * minute).toISOString());
          const buckets = laidOut(times.map((time) => ({ start: time, end: time, peak_at: time })), 30);
          return buckets.filter((bucket) => bucket.outage).map((bucket) => bucket.at / 60);
        }""",
        minutes,
    )
    assert broken == [9]


def test_a_louder_clip_plays_louder(screen, month):
    samples = audio(wav(200)).samples
    score = month.score(encode(samples * 10 ** (6 / 20)), recorded_at=(SPIKE - timedelta(days=40)).isoformat())
    screen.open(f"score/{score['id']}")
    levels = []
    for label in ("▶ Play", "▶ Play the healthy one"):
        with screen.page.expect_request("**/playable*") as request:
            screen.press(label)
        played = screen.server.http.get(request.value.url).content
        levels.append(20 * np.log10(soundfile.read(io.BytesIO(played))[0].std()))
    assert levels[0] - levels[1] == pytest.approx(6, abs=2)
    screen.server.ok("DELETE", f"/scores/{score['id']}")
