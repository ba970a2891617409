from playwright.sync_api import expect

from models.sound.simulator import Fault
from models.sound.vibration.simulator import as_csv, record
from tests.support import PUMP

RATE = 5_120


def table(month, imbalance):
    return as_csv(record(PUMP, month, 1, RATE, Fault("imbalance", imbalance)), RATE).replace(b" (g)", b"")


def test_a_monthly_route_gives_a_trend_against_its_zones_and_an_alarm_that_says_imbalance(screen):
    page = screen.page
    screen.open("setup")
    screen.fill(machine="F-7", type="route fan", section="drive end")
    page.locator("[name=sensor]").select_option("An accelerometer")
    screen.press("Add")

    screen.drop("Preview a file", {"first.csv": table(1, 0)})
    screen.shows("Choose the unit.")
    page.locator("[name=unit]").select_option("g")
    screen.shows("reads as 1.00 s at 5,120 Hz")
    page.get_by_label("Velocity limits").select_option("15 to 300 kW, on a rigid base")
    page.get_by_label("Usual speed").fill(str(round(PUMP.rpm)))
    screen.press("Save")
    screen.shows("Zone A")

    wear = [0, 0, 0.02, 0.1, 0.2, 0.35, 0.6, 0.8]
    screen.drop("Records for the history", {f"F-7 2025-0{n}-03.csv": table(n, w) for n, w in enumerate(wear, 1)})
    screen.shows("8 added")
    screen.follow("the history")
    screen.shows("zone D from 4.5 mm/s")
    expect(screen.row("3 Aug 2025")).to_contain_text("Zone D")
    expect(page.locator("a.callout")).to_contain_text("imbalance")
    screen.press("in/s")
    screen.shows("zone D from 0.177 in/s")
    screen.press("mm/s")
    screen.click(screen.row("3 Aug 2025").get_by_role("link"))
    expect(screen.row("Once a turn").first).to_contain_text("mm/s")
