from playwright.sync_api import expect

from models.sound.audio import encode
from models.sound.simulator import Machine
from models.sound.spatial.geometry import MicrophoneArray
from models.sound.spatial.simulator import circle, recorded
from tests.models.sound.test_spatial import scene

BOARD = MicrophoneArray(preset="respeaker-usb")


def heard_from(azimuth, take, kind="rotating"):
    sound = Machine(kind, 1, noise_db=-60).record(take, 1.0)
    return encode(recorded(BOARD, {azimuth: sound}, Machine("rotating", 3).record(take, 1.0, stopped=True), seed=take))


def test_an_array_is_chosen_and_aimed_by_dragging_or_by_a_noise(screen, server):
    section = server.section()
    screen.open(f"setup?machine={section.machine}&section=00")
    screen.page.get_by_label("It listens with").select_option("respeaker-usb")
    screen.shows("6-channel firmware")
    screen.press("Use it")
    for take in range(3):
        section.add(heard_from(120, take))
    screen.poll()
    screen.shows("The healthy clips put the machine at 120°")

    dial = screen.page.get_by_role("slider", name="Direction of the machine")
    size = dial.bounding_box()["width"]
    dial.drag_to(
        dial, source_position={"x": 0.9 * size, "y": size / 2}, target_position={"x": size / 2, "y": 0.1 * size}
    )
    expect(dial).to_have_attribute("aria-valuenow", "90")
    with screen.page.expect_request("**/playable?azimuth=90"):
        screen.press("▶ Play the beam")
    screen.press("Aim here")
    assert server.get(section.path)["array"]["azimuth"] == 90

    screen.drop("Or give a recording of claps at the machine", {"claps.wav": heard_from(300, 0, "impulsive")})
    screen.shows("The noise comes from 300°")
    screen.press("Aim here")
    found = server.get(section.path)
    assert (found["array"]["azimuth"], found["array"]["preset"], found["counts"]["normal"]) == (300, "respeaker-usb", 3)


def test_set_up_asks_which_of_two_sources_is_the_machine(screen, server):
    section, ring = server.section(), circle()
    server.ok("PATCH", section.path, json={"array": {"positions": ring.positions}})
    for take in range(4):
        section.add(encode(scene(take, neighbour=1.0, machine=Machine("rotating", 2, 1.1, -60))))
    screen.open(f"setup?machine={section.machine}&section=00")
    screen.shows("Listen to each, and aim at the right one.")
