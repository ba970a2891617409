from datetime import date
from io import BytesIO

import pytest
from openpyxl import Workbook, load_workbook

from tests.support import refused, wav

LIST = """machine,type,area,criticality,section,rpm,sensor,unit,scale,iso_group,support,bearing,outer,inner,ball
P-101A/B,pump,Süd,high,00,1480,accelerometer,g,10.197,2,rigid,6205-2RS,3.585,5.415,4.713
P-101A/B,,,,"out, left",370.5,,,,,,6205 2rs,,,
=2+2,fan,@hall,,-x,1.4850,,,,,,,,,
"""
PUMP = "/machines/P-101A%2FB"


def exported(plant, format="csv"):
    return plant.http.get("/admin/assets", params={"format": format}).content


def workbook(*rows):
    sheet = (book := Workbook()).create_sheet("Assets")
    for row in rows:
        sheet.append(row)
    return book, sheet


def saved(book):
    book.save(file := BytesIO())
    return file.getvalue()


def test_a_list_is_previewed_then_applied_and_adds_nothing_twice(plant):
    preview = plant.load(LIST, preview=True)
    assert (preview["applied"], preview["summary"]) == (False, "Would add 2 machines and 3 sections.")
    assert plant.get("/machines")["items"] == []
    assert plant.load(LIST)["changes"] == preview["changes"]
    assert plant.load(LIST.replace(", left", ",\N{NO-BREAK SPACE}left"))["changes"] == []

    assert [plant.get(PUMP)[fact] for fact in ("type", "area", "criticality")] == ["pump", "Süd", "high"]
    first, second = plant.get(f"{PUMP}/sections")["items"]
    assert (first["rpm"], first["sensor"]["scale"], first["zone_boundaries"]) == (1480, 10.197, [1.4, 2.8, 4.5])
    assert (second["name"], second["bearing"]["outer"]) == ("out, left", 3.585)
    assert plant.get("/admin/audit", machine="P-101A/B")["items"][0]["text"].startswith("Added machine 'P-101A/B'")


def test_a_change_keeps_what_the_list_does_not_say(plant):
    plant.load(LIST)
    plant.ok("PATCH", f"{PUMP}/sections/00", json={"sensor": {"kind": "accelerometer", "unit": "g", "rate": 12_000}})
    outcome = plant.load("machine,section,area,rpm,scale,zone_b,zone_c,zone_d\nP-101A/B,0,,990,2,1,2,3\n")
    assert outcome["summary"] == "Changed 1 section."
    assert "rpm from 1480 to 990" in outcome["changes"][0]["text"]
    section = plant.get(f"{PUMP}/sections/00")
    assert (section["area"], section["sensor"]["rate"], section["sensor"]["scale"]) == ("Süd", 12_000, 2)
    assert (section["zone_boundaries"], section["bearing"]["part_number"]) == ([1, 2, 3], "6205-2RS")


def test_every_bad_row_is_named_and_nothing_changes(plant):
    plant.load("machine,type,section\nOld,pump,00\n")
    plant.ok("PATCH", "/machines/Old", json={"name": "New"})
    before = exported(plant)
    rows = {
        "A,pump,00,1480,high,,,": None,
        "B,pump,00,fast,,,,": "rpm is 'fast'",
        "C,pump,00,,urgent,,,": "'low', 'medium' or 'high'",
        ",pump,00,,,,,": "machine is empty",
        "D,,00,,,,,": "has no type",
        "A,fan,01,,,,,": "row 2 has 'pump'",
        "A,pump,00,990,,,,": "row 2 has 1480",
        "E,pump,,,,,,": "section is empty",
        "F,pump,00,,,6308,,": "bearing is not known",
        "G,pump,00,,,,2,": "iso_group and support",
        "H,pump,00,,,,,g": "no unit for",
        "I,pump,left, low,1480,,,,,x": "more cells",
        "Old,pump,00,,,,,": "renamed New",
        "#N/A,pump,00,,,,,": "an error",
        "../up,pump,00,,,,,": "slash",
        "J,pump,00,-5,,,,": "more than 0",
    }
    content = "\n".join(["machine,type,section,rpm,criticality,bearing,iso_group,unit", *rows])
    refused(response := plant.http.post("/admin/assets", content=content), 422, "Nothing was changed", "Row 3:")
    named = {fault["row"]: fault["message"] for fault in response.json()["rows"]}
    assert list(named) == list(range(3, len(rows) + 2))
    for row, message in named.items():
        assert list(rows.values())[row - 2] in message
    assert exported(plant) == before


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_the_export_builds_the_same_plant_and_holds_no_formula(plant, format):
    plant.load(LIST)
    template, before = exported(plant, format), exported(plant)
    if format == "csv":
        assert b"'=2+2,fan,'@hall,medium,'-x," in template
    else:
        assert {cell.data_type for cell in load_workbook(BytesIO(template)).active[4] if cell.value} == {"s"}
    assert plant.load(template)["changes"] == []
    for machine in (PUMP, "/machines/=2+2"):
        plant.ok("DELETE", machine)
    plant.load(template)
    assert exported(plant) == before


@pytest.mark.parametrize(
    "content",
    [
        "Assets\r\n\r\nMachine;Machine type;Section;Speed (rpm)\r\nSüd;pump;00;1.480,5\r\n;;;\r\n".encode("cp1252"),
        "machine\ttype\tsection\trpm\nSüd\tpump\t00\t1 480,5\n".encode("utf-16"),
        'sep=,\nRPM,SECTION,TYPE,MACHINE\n"1,480.5 rpm", 00 ,pump,Süd\n'.encode("utf-8-sig"),
    ],
)
def test_a_list_reads_as_spreadsheets_save_it(plant, content):
    plant.load(content)
    assert plant.get("/machines/Süd/sections/00")["rpm"] == 1480.5


def test_what_may_be_misread_is_pointed_out(plant):
    warnings = plant.load("machine;type;section;rpm;Owner\nP-1;pump;00;1.480;Bo\np1;pump;00;;\n")["warnings"]
    assert [warning.split(".")[-2] for warning in warnings[:2]] == [
        "These columns are not read: 'Owner'",
        "480' is read as 1480 rpm",
    ]
    assert "'p1' is kept apart from 'P-1'" in warnings[2]


def test_a_workbook_reads_as_it_looks(plant):
    book, sheet = workbook(["Assets"], ["machine", "type", "section", "rpm"], [101, "pump", 1, 1.485], [None, None, 2])
    sheet.merge_cells("A3:A4")
    sheet["C3"].number_format = "00"
    plant.ok("POST", "/admin/assets", files={"file": ("plant.xlsx", saved(book))})
    assert [(s["name"], s["rpm"]) for s in plant.get("/machines/101/sections")["items"]] == [("01", 1.485), ("2", None)]
    sheet["C4"] = date(2026, 1, 2)
    refused(plant.http.post("/admin/assets", content=saved(book)), 422, "Row 4", "date")
    refused(plant.http.post("/admin/assets", content=saved(book)[:-50]), 422, "not a whole XLSX")


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"", 422), (b"name,kind\nP,pump\n", 422), (wav(0), 415)],
    ids=["empty", "headings", "sound"],
)
def test_what_is_no_asset_list_is_refused(plant, content, status):
    refused(plant.http.post("/admin/assets", content=content), status)


def test_a_tag_with_a_slash_is_kept_apart_from_names_like_it(plant):
    plant.load("machine,type,section\nA/B,pump/motor,C\nA%2FB,pump,C\nA,pump,B\n")
    assert [plant.get(f"/machines/{path}")["name"] for path in ("A%2FB", "A%252FB")] == ["A/B", "A%2FB"]
    assert plant.get("/machine-types/pump%2Fmotor")["name"] == "pump/motor"
    refused(plant.http.post("/machines/A/sections", json={"name": "B/C"}), 409)
    key = plant.ok("POST", "/admin/keys", json={"name": "A/B", "role": "device", "machine": "A/B"})["key"]
    device = {"content": wav(0), "headers": {"Authorization": f"Bearer {key}"}}
    assert plant.ok("POST", "/machines/A%2FB/sections/C/scores", 201, **device)["machine"] == "A/B"
    refused(plant.http.post("/machines/A%252FB/sections/C/scores", **device), 403)


def test_a_watched_machine_is_retyped_and_changed_by_one_list_and_stays_watched(server, recorder):
    section = recorder.section
    content = f"machine,type,section,rpm\n{section.machine},new {section.type},00,990\n"
    before, trainings = server.get(section.path), len(server.get("/admin/trainings")["items"])
    server.ok("POST", "/admin/assets", content=content, params={"preview": True})
    assert (server.get(section.path), len(server.get("/admin/trainings")["items"])) == (before, trainings)
    assert server.ok("POST", "/admin/assets", content=content)["summary"] == "Changed 1 machine and 1 section."
    assert section.score(wav(100))["score"] is not None


def test_the_command_previews_applies_and_exports(server, tmp_path):
    (path := tmp_path / "plant.csv").write_text("machine,type,section,rpm\nK-1/2,mixer,00,fast\n")
    assert "Row 2: The rpm is 'fast'" in (done := server.cli("assets", path)).stderr
    assert done.returncode == 1
    path.write_text(path.read_text().replace("fast", "90"))
    assert "Would add 1 machine" in server.cli("assets", path, "--preview").stdout
    assert "Added 1 machine and 1 section." in server.cli("assets", path).stdout
    server.cli("assets", tmp_path / "export.xlsx", "--export")
    assert "K-1/2" in [cell.value for cell in load_workbook(tmp_path / "export.xlsx").active["A"]]
