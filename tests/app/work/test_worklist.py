from datetime import timedelta
from io import BytesIO

from PIL import Image

from tests.support import refused, wav


def test_machines_come_by_severity_then_criticality_then_trend(plant):
    names = ["severe", "critical", "rising", "steady", "low", "stopped", "deaf", "ended"]
    rows = [f"{name},pump,00,{'high' if name in ('critical', 'low') else 'low'}" for name in reversed(names)]
    plant.load("\n".join(["machine,type,section,criticality", *rows, "low,,01,", "well,pump,00,", "resting,pump,00,"]))
    for name in ("low", "steady", "rising", "critical", "severe"):
        plant.alarm(name, name if name in ("low", "severe") else "high", "rising" if name == "rising" else "steady")
    plant.alarm("ended", "severe")
    plant.scores("ended", [0.0] * 30, ago=timedelta(minutes=45))
    plant.scores("stopped", [0.0, *["off"] * 4], running=True)
    plant.scores("resting", [0.0, *["off"] * 4], running=False)
    plant.scores("well", [0.0] * 5)
    for name, section in (("deaf", "00"), ("low", "01")):
        plant.scores(name, ["unusable"] * 4, section)

    items = plant.get("/worklist")["items"]
    assert [item["machine"] for item in items] == names
    assert [item["state"] for item in items[4:]] == ["alarm", "unexpected stop", "sensor fault", "ended"]
    assert [(task["section"], task["state"]) for task in items[4]["others"]] == [("01", "sensor fault")]


def test_a_confirmed_fault_stays_listed_with_who_has_it_until_it_is_repaired(plant):
    plant.load("machine,type,section\nP,pump,00\n")
    alarm = f"/alarms/{plant.alarm('P')}"
    plant.ok("PATCH", alarm, json={"assignee": "Bo", "work_order": "WO-7"})
    plant.ok("POST", f"{alarm}/resolve", json={"verdict": "fault", "cause": "pitting"})
    (item,) = plant.get("/worklist")["items"]
    assert [item[fact] for fact in ("state", "summary", "assignee", "work_order")] == [
        "known fault",
        "pitting",
        "Bo",
        "WO-7",
    ]
    plant.scores("P", [0.0] * 40, ago=timedelta(minutes=45))
    assert plant.get("/worklist")["items"] == []


def test_notes_and_photos_make_a_thread(plant):
    plant.load("machine,type,section\nP,pump,00\n")
    alarm = f"/alarms/{plant.alarm('P')}"
    plant.ok("POST", f"{alarm}/acknowledge", json={"note": "On my way"})
    plant.ok("POST", f"{alarm}/notes", 201, json={"text": "It is hot"})
    (exif := Image.Exif()).update({0x0112: 6, 0x010F: "Secret maker"})  # on its side
    Image.new("RGB", (3200, 800)).save(file := BytesIO(), "JPEG", exif=exif)
    photo = plant.ok("POST", f"{alarm}/photos", 201, content=file.getvalue())
    last = plant.ok("POST", f"{alarm}/resolve", json={"note": "Greased"})["note"]
    notes = plant.get(f"{alarm}/notes")["items"]
    assert [(note["text"], note["has_photo"]) for note in notes] == [
        ("On my way", 0),
        ("It is hot", 0),
        ("", 1),
        (last, 0),
    ]

    kept = plant.http.get(f"{alarm}/notes/{photo['id']}/photo").content
    assert (Image.open(BytesIO(kept)).size, b"Secret" in kept) == ((400, 1600), False)
    for content in (wav(0), b"<svg/>", file.getvalue()[:2000]):
        refused(plant.http.post(f"{alarm}/photos", content=content), 422, "not a whole photo")
    refused(plant.http.post(f"{alarm}/notes", json={"text": " "}), 422)
    plant.ok("DELETE", f"{alarm}/notes/{notes[-1]['id']}")
    assert plant.get(alarm)["note"] == "It is hot"
