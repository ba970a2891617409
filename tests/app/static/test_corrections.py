"""What a page says of versions and counts, and what its forms keep."""

from playwright.sync_api import expect

from app.learning import trainings
from models.recipes import Choice
from tests.support import BEARING, wav


def test_pages_say_which_version_scored_serves_and_rolls_back(screen, server):
    section = server.section(8)
    section.train()
    score = section.score(wav(100))
    section.train()
    screen.open(f"score/{score['id']}")
    screen.shows(f"Version 1 of {section.type} (spectral)")
    screen.open(f"models/{section.type}/studies")
    expect(screen.page.locator("p", has_text="Serving")).to_contain_text("Version 2 (spectral)")

    with server.service() as service:  # no worker hears of it, so it stays under way
        waiting = trainings.start(service, section.type, Choice("spectral"), serve=True).id
    screen.follow("Versions")
    screen.press("Roll back")
    screen.shows("will replace version 1 when done")
    screen.page.get_by_label("Cancel that training").check()
    screen.answer("Roll back")
    section.settle()
    assert server.get(f"/admin/trainings/{waiting}")["state"] == "cancelled"
    screen.poll()
    screen.press("Promote")
    expect(screen.page.get_by_label("Cancel that training")).to_have_count(0)
    screen.answer("Promote")
    section.settle()
    screen.follow("Trainings")
    expect(screen.page.locator("tbody tr")).to_contain_text(["Promotion (spectral)", "Roll back (spectral)"])
    texts = [entry["text"] for entry in server.get("/admin/audit", newest=True, limit=2)["items"]]
    assert texts == [
        f"Started roll back {waiting + 1} of {section.type!r} to version 1, with the recipe spectral.",
        f"Started promotion {waiting + 2} of {section.type!r} to version 2, with the recipe spectral.",
    ]


def test_edits_outlast_a_cancelled_question_and_an_unknown_clip_stays_listed(screen, server):
    section = server.section()
    section.add(wav(0), domain="Winter")
    clip = section.add(wav(1), name="unsure.wav", rpm=1_000 / 6)
    screen.open(f"section/{section.machine}/00/clips")
    screen.press("Edit or move", screen.row("unsure.wav"))
    expect(screen.page.locator("[name=rpm]")).to_have_value("166.6667")
    screen.page.get_by_label("The machine was").select_option("")
    screen.fill(domain="winter")
    screen.answer("Save")
    screen.answer("Cancel")
    expect(screen.page.locator("[name=domain]")).to_have_value("winter")
    screen.answer("Save")
    screen.answer("Use “Winter”")
    expect(screen.row("unsure.wav")).to_contain_text("No label")
    saved = server.get(f"/clips/{clip['id']}")
    assert (saved["label"], saved["domain"], saved["rpm"]) == (None, "Winter", 1_000 / 6)


def test_a_hidden_field_blocks_nothing_and_numbers_and_faults_read_well(screen, server):
    section = server.section()
    server.ok("PATCH", section.path, json={"min_alarm_minutes": 1 / 6})
    screen.open(f"section/{section.machine}/00/settings")
    expect(screen.page.locator("[name=min_alarm_minutes]")).to_have_value("0.1667")
    screen.press("Start a new baseline")
    screen.fill(learn_days="")
    screen.answer("Start")
    expect(screen.page.locator("[name=learn_days]")).to_be_focused()
    screen.page.get_by_label("How it learns").select_option("upload")
    screen.answer("Start")
    screen.said("A new baseline has begun.")
    screen.follow("Log")
    screen.shows("from 5 to 0.166667.")

    screen.open(f"models/{section.type}")
    screen.page.get_by_label("Recipe").select_option("spectral")
    screen.page.locator("summary", has_text="Settings").click()
    screen.page.get_by_label("Without").fill("nothing, much")
    screen.press("Train")
    expect(screen.page.locator("label", has_text="Without").locator(".problem")).to_contain_text("Choose “")
    for recipe in server.get("/recipes"):  # every text that is drawn is checked
        screen.page.get_by_label("Recipe").select_option(recipe["name"])


def test_flagged_clips_alone_are_in_the_link_and_the_export_and_set_up_counts_what_is_used(screen, server):
    section = server.section(12)
    section.train()
    section.score(wav(100), name="calm.wav")
    section.score(wav(101, fault=BEARING), name="=loud.wav")
    screen.open(f"section/{section.machine}/00")
    screen.click(screen.page.get_by_label("Only flagged ones"))
    screen.press("Week")
    address = screen.page.url.partition("#/")[2]
    screen.open("settings")
    screen.open(address)
    expect(screen.page.get_by_label("Only flagged ones")).to_be_checked()
    with screen.page.expect_download() as export:
        screen.press("Export CSV")
    heading, row = export.value.path().read_text().splitlines()
    assert dict(zip(heading.split(","), row.split(","), strict=True))["name"] == "'=loud.wav"

    blobs, kept = server.blobs("audio"), server.stored("audio")
    section.add(wav(12))
    (damaged,) = server.stored("audio") - kept
    blobs[damaged.removeprefix("audio/")] = wav(13)
    section.refit()
    screen.open(f"setup?machine={section.machine}&section=00")
    screen.shows("12 healthy clips so far, and 1 more that the model leaves out")
