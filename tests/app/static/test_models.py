from playwright.sync_api import expect

from tests.support import BEARING, TINY, wav


def version(screen, number):
    return screen.page.locator("tbody tr").filter(has_text=f"Version {number} ").first


def test_versions_keep_their_numbers_through_refits_a_comparison_and_a_roll_back(screen, server):
    section = server.section(8)
    section.train()
    screen.open(f"models/{section.type}")
    screen.page.get_by_label("Recipe").select_option("spectral")
    screen.page.locator("summary", has_text="Settings").click()
    expect(screen.page.get_by_label("Seed")).to_have_attribute("placeholder", "Default: 0")
    screen.press_twice("Train")
    expect(version(screen, 2)).to_contain_text("Serving")
    assert len(server.get("/admin/trainings", machine_type=section.type)["items"]) == 2

    section.add(wav(8))
    section.add(wav(30, fault=BEARING), label="anomaly")
    section.refit()
    screen.poll()
    screen.click(screen.page.get_by_role("button", name="1 refit"))
    expect(screen.page.locator("tr.folded")).to_contain_text("Serving")

    screen.press("Compare")
    results = screen.page.locator(".study tbody tr")
    expect(results).to_contain_text(["was serving", "Version 1"])
    screen.shows("1 faulty clip")
    # Only a network can lack a place for a section, and training one would take minutes.
    screen.page.route("**/promotion", lambda route: route.fulfill(json={"unwatched": ["F-1/inlet"], "replaced_by": []}))
    screen.press("Roll back")
    screen.shows("It cannot watch F-1 / inlet")
    screen.answer("Roll back")
    expect(version(screen, 1)).to_contain_text("Serving")
    expect(version(screen, 3)).to_have_count(0)


def test_a_version_at_chance_says_why_it_does_not_serve(screen, server, monkeypatch):
    monkeypatch.setattr("models.nets.sensitivity.sensitivity", lambda *arguments: 0.5)
    (section := server.section(8)).train()
    section.train("autoencoder", **TINY)
    screen.open(f"models/{section.type}")
    expect(version(screen, 2)).to_contain_text("no better than chance")
    expect(version(screen, 1)).to_contain_text("Serving")
    screen.open(f"models/{section.type}/trainings")
    screen.shows("Version 2, kept as a candidate")


def test_a_later_refit_hides_no_failed_training(screen, server):
    (section := server.section(8)).train()
    audio = server.folder / "storage" / "audio" / str(server.get(section.path)["id"])
    away = audio.rename(server.folder / "away")
    assert server.ended(section.start())["state"] == "failed"
    away.rename(audio)
    section.refit()
    screen.open(f"models/{section.type}")
    screen.shows("Training (spectral) of")
    screen.follow("All trainings")
    expect(screen.page.locator("tbody tr")).to_contain_text(["Succeeded", "Failed", "Succeeded"])


def test_a_selection_serves_nothing_until_its_result_is_promoted(screen, server):
    section = server.section(8)
    section.add(wav(30, fault=BEARING), label="anomaly")
    serving = section.train()
    screen.open(f"models/{section.type}/studies")
    for candidate in (1, 2):
        screen.page.get_by_label(f"Candidate {candidate}").select_option("spectral")
    screen.page.get_by_label(f"{section.machine} / 00").first.check()
    screen.press("Start the selection")
    expect(screen.control("Promote")).to_be_visible()
    assert server.get(section.path)["model_id"] == serving


def test_a_division_takes_settings_and_known_sections_and_is_not_to_serve(screen, server):
    sections = [server.section(), server.section()]
    for section in sections:
        server.ok("POST", f"/machines/{section.machine}/sections", json={"name": "01"})
    screen.open(f"models/{sections[0].type}/studies")
    form = screen.page.locator("form", has_text="Start the division")
    for box in form.locator("[name=machine_types]").all():
        box.set_checked(box.input_value() in {section.type for section in sections})
    form.get_by_label("Judge by").select_option("target")
    form.get_by_label(f"{sections[0].machine} / 01").check()
    form.locator("summary").click()
    form.get_by_label("Seed").fill("-1")
    screen.press("Start the division")
    expect(form.locator("input:invalid")).to_have_value("-1")
    form.get_by_label("Seed").fill("3")
    with screen.page.expect_request("**/admin/divisions") as request:
        screen.press("Start the division")
    sent = request.value.post_data_json
    assert (sent["serve"], sent["settings"]) == (False, {"seed": 3})
    assert sent["validation_sections"] == [f"{sections[0].machine}/01"]
    expect(form.locator(".outcome")).to_contain_text("clips")  # these sections have none
