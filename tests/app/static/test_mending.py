from playwright.sync_api import expect

from tests.support import BEARING, wav


def test_a_machine_and_its_section_are_renamed_retyped_grouped_and_deleted(screen, server):
    section, other = server.section(), server.section()
    section.score(wav(0))
    name, area = f"Kessel {section.machine}", f"Hall of {section.machine}"
    screen.open(f"machine/{section.machine}")
    screen.fill(name=name, type=other.type, area=area)
    screen.press("Save")
    screen.answer("Change the type")
    screen.is_headed(name)
    screen.follow("00")
    screen.follow("Settings", screen.page.locator(".tabs"))
    screen.fill(name="inlet", rpm="1480")
    screen.press("Save")
    screen.is_headed(f"{name} / inlet")
    saved = server.get(f"/machines/{name}/sections/inlet")
    assert (saved["machine_type"], saved["rpm"], len(saved["trend"])) == (other.type, 1480, 1)

    screen.follow("Fleet")
    screen.page.get_by_label("Area").select_option(area)
    expect(screen.page.locator("tbody tr")).to_contain_text([area, name])
    expect(screen.page.locator("tbody tr")).to_have_count(2)

    screen.open(f"section/{name}/inlet/settings")
    screen.press("Delete section")
    screen.answer("Delete section")
    screen.shows("Nothing listens to this machine yet.")
    screen.follow("Fleet")
    screen.follow(name)
    screen.press("Delete machine")
    screen.answer("Delete machine")
    screen.said(f"{name} is deleted.")
    assert server.http.get(f"/machines/{name}").status_code == 404


def test_clips_are_heard_relabelled_moved_and_removed_with_the_outliers_first(screen, server):
    section, other = server.section(10), server.section()
    astray = section.add(wav(31), name="astray.wav")
    section.add(wav(32), name="spare.wav")
    section.train()
    odd = section.add(wav(30, fault=BEARING), name="odd.wav")
    section.add(wav(33), reviewed=True)
    screen.open(f"section/{section.machine}/00")
    screen.follow("Listen and decide")
    expect(first := screen.page.locator(".clips tbody tr").first).to_contain_text("odd.wav")
    screen.press("▶ Play", first)
    screen.until("() => document.querySelector('audio')?.duration === 2")
    screen.press("It is faulty", first)
    screen.shows("Faulty (1)")
    assert server.get(f"/clips/{odd['id']}")["label"] == "anomaly"

    screen.press("Edit or move", screen.row("astray.wav"))
    screen.page.get_by_label("It belongs to").select_option(f"{other.machine} / 00")
    screen.answer("Save")
    screen.said("Moved to")
    assert server.get(f"/clips/{astray['id']}")["machine"] == other.machine
    screen.press("Remove", screen.row("spare.wav"))
    screen.answer("Remove")
    screen.shows("Healthy (11)")


def test_a_mistaken_baseline_is_undone(screen, server):
    (section := server.section(6)).train()
    score = section.score(wav(100))
    screen.open(f"section/{section.machine}/00/settings")
    screen.press("Start a new baseline")
    screen.answer("Start")
    screen.is_headed("Learning")
    screen.open(f"score/{score['id']}")
    screen.shows("before the section's new baseline")
    screen.back()
    screen.press("Undo the new baseline")
    screen.answer("Undo the new baseline")
    section.settle()
    assert (undone := server.get(section.path))["model_id"]
    assert undone["counts"]["normal"] == 6


def test_a_wrong_value_is_marked_at_its_field_and_saving_keeps_what_others_set(screen, server):
    section = server.section()
    screen.open(f"section/{section.machine}/00/settings")
    screen.fill(channel="99")
    screen.enter()
    expect(screen.page.locator("label:has([name=channel])")).to_contain_text("at most 64")

    screen.fill(min_alarm_minutes="7")
    server.ok("PATCH", section.path, json={"silent_after_minutes": 30})
    screen.poll()
    expect(screen.page.get_by_label("Minutes without a clip")).to_have_value("30")
    screen.enter()
    screen.said("Saved.")
    saved = server.get(section.path)
    assert (saved["min_alarm_minutes"], saved["silent_after_minutes"]) == (7, 30)
