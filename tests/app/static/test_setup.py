from playwright.sync_api import expect

from tests.app.diagnosis.test_alarm_facts import SHAFT, ringing
from tests.app.static.test_vibration import table
from tests.support import BEARING, wav

LEARN, JUDGE = "Recordings to learn from", "Recordings to judge"


def set_up(screen, section):
    screen.open(f"setup?machine={section.machine}&section=00")


def test_a_wrong_name_adds_no_machine_and_a_near_twin_is_asked_about(screen, server):
    section = server.section()
    screen.open("setup")
    screen.fill(machine="Oops", type="pump", section="..")
    screen.press("Add")
    expect(screen.page.locator("input:invalid")).to_have_value("..")
    assert server.http.get("/machines/Oops").status_code == 404

    screen.fill(machine=section.machine.lower().replace("-", " "), section="outlet")
    screen.press("Add")
    screen.answer(f"Use “{section.machine}”")
    screen.shows(f"{section.machine} / outlet")
    screen.fill(domain="Winter")
    screen.drop(LEARN, {"a.wav": wav(0)})
    screen.shows("1 added")
    screen.fill(domain="winter")
    screen.drop(LEARN, {"b.wav": wav(1)})
    screen.answer("Use “Winter”")
    screen.shows("2 added")
    assert server.get(f"/machines/{section.machine}/sections/outlet")["conditions"] == ["Winter"]


def test_set_up_asks_whether_the_microphone_is_fixed(screen, server):
    machine = server.section().machine
    for section, choice in (("wall", "A fixed microphone, or several"), ("round", "A microphone or phone in a hand")):
        screen.open("setup")
        screen.fill(machine=machine, section=section)
        screen.page.locator("[name=sensor]").select_option(choice)
        screen.press("Add")
        screen.shows(f"{machine} / {section}")
        expect(screen.page.get_by_label("It listens with")).to_have_count(int(section == "wall"))
        assert server.get(f"/machines/{machine}/sections/{section}")["sensor"]["handheld"] == (section == "round")


def test_refusals_stay_in_view_and_files_lost_to_the_network_are_sent_again(screen, server):
    section = server.section()
    set_up(screen, section)
    fates = iter(["abort", "continue_"])  # the route stays, as taking it away may strand the next request
    screen.page.route("**/clips?name=lost.wav*", lambda route: getattr(route, next(fates))())
    good = {f"{take}.wav": wav(take) for take in range(10)}
    screen.drop(LEARN, {"notes.wav": b"not sound", "lost.wav": wav(10), **good})
    screen.shows("12 files: 1 refused, 1 not sent, 10 added")
    expect(screen.page.locator(".results:not(.long) li")).to_contain_text(["lost.wav", "notes.wav"])
    screen.press("Send it again")
    screen.shows("12 files: 1 refused, 11 added")


def test_dropped_clips_keep_the_label_that_was_chosen_at_the_drop(screen, server):
    set_up(screen, section := server.section())
    screen.page.get_by_label("The machine was").select_option("anomaly")
    screen.fill(cause="worn bearing")
    with screen.holding("name=0.wav"):
        screen.drop(LEARN, {f"{take}.wav": wav(take) for take in range(3)})
        screen.page.get_by_label("The machine was").select_option("normal")
    screen.shows("3 added")
    clips = server.get(f"{section.path}/clips")["items"]
    assert {(clip["label"], clip["cause"]) for clip in clips} == {("anomaly", "worn bearing")}


def test_a_fault_dropped_in_as_healthy_is_noticed_and_mended(screen, server):
    (section := server.section(12)).train()
    set_up(screen, section)
    screen.drop(JUDGE, {"tried.wav": wav(20)})
    screen.shows("See and hear")
    screen.drop(LEARN, {"tried.wav": wav(20), "bad.wav": wav(30, fault=BEARING)})
    expect(screen.row("bad.wav")).to_contain_text("Check it")
    expect(screen.row("tried.wav").first).not_to_contain_text("Already here")

    screen.page.get_by_label("The machine was").select_option("anomaly")
    screen.drop(LEARN, {"again.wav": wav(30, fault=BEARING)})
    screen.press("Label it faulty")
    expect(screen.row("again.wav")).to_contain_text("Changed")
    assert server.get(section.path)["counts"]["anomaly"] == 1


def test_a_section_that_training_skipped_says_so(screen, server):
    (first := server.section(8)).train()
    set_up(screen, server.section(1, first.type))
    screen.press("Take up the new clips")
    screen.shows("Training skipped this section")


def test_self_learning_shows_its_progress_learns_no_trial_and_can_be_ended(screen, server):
    section = server.section()
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True})
    for take in range(16):
        section.score(wav(take))
    set_up(screen, section)
    screen.shows("in 16 clips")
    screen.drop(JUDGE, {"bad.wav": wav(30, fault=BEARING)})
    screen.shows("See and hear")
    assert server.get(section.path)["counts"]["normal"] == 16
    screen.press("End learning now")
    screen.answer("End learning now")
    expect(screen.page.get_by_text("Learning by itself")).to_be_hidden()
    assert server.get(section.path)["learn_days"] is None


def test_a_table_that_lacks_its_unit_is_sent_again_once_the_sensor_has_one(screen, server):
    section = server.section()
    server.ok("PATCH", section.path, json={"sensor": {"kind": "accelerometer"}})
    set_up(screen, section)
    screen.drop(JUDGE, {"early.csv": table(1, 0)})
    screen.shows("Preview it in step 1")
    screen.page.locator("[name=unit]").select_option("g")
    screen.press("Save")
    screen.press("Send it again")
    expect(screen.row("early.csv")).to_contain_text("mm/s")


def test_healthy_clips_that_hold_a_damaged_race_are_doubted(screen, server):
    section = server.section()
    server.ok("PATCH", section.path, json=SHAFT)
    for number in range(3):
        section.add(ringing(4_000)(number))
    set_up(screen, section)
    expect(screen.page.locator(".note", has_text="may hold a damaged bearing")).to_contain_text("outer race")
