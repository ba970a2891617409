import re
from itertools import count

from tests.support import Server, refused, wav

ROLES = ("device", "viewer", "operator", "admin")
NUMBERS = count()


def key(server, role, **more):
    return server.ok("POST", "/admin/keys", 201, json={"name": f"{role} {next(NUMBERS)}", "role": role, **more})


def allowed(method, path):
    """The rule as the docs state it."""
    secret = re.search("/admin/(keys|people|hooks|deliveries|audit|mqtt|assets|heartbeat)", path)
    if method != "DELETE" and re.search("/sensor$" if method == "GET" else "/scores|/(speed|preview)$", path):
        return {"device", "operator", "admin"}
    if re.search("/(links|session)$", path) or (method == "GET" and not secret):
        return {"viewer", "operator", "admin"}
    if "/admin/" in path or (method == "DELETE" and not re.search("/clips/|/failures/|/speed$", path)):
        return {"admin"}
    return {"operator", "admin"}


def test_every_route_needs_a_key_of_the_right_role(server):
    clients = {role: server.client(key(server, role)["key"]) for role in ROLES}
    paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    assert {path for path in paths if not path.startswith("/api/v1/")} == {"/healthz", "/readyz", "/metrics"}
    strangers = [server.client(None), server.client("wrong")]
    for path in paths.keys() - {"/healthz", "/readyz"}:
        url = server.url + re.sub(r"\{\w+\}", "999999", path)
        for method in map(str.upper, paths[path]):
            for stranger in strangers:
                refused(stranger.request(method, url, content=b"{"), 401, "Bearer")
            passed = {role for role, client in clients.items() if client.request(method, url).status_code != 403}
            assert passed == allowed(method, path), (method, path)


def test_a_recorder_that_knows_only_the_old_name_still_asks_for_its_sensor_and_sends_speeds(server):
    own, other = server.section(), server.section()
    server.ok("PATCH", own.path, json={"sensor": {"kind": "accelerometer"}})
    device = server.client(key(server, "device", machine=own.machine)["key"])
    for section in (own, other):
        server.ok("PATCH", f"/machines/{section.machine}", json={"name": f"{section.machine} new"})
    assert device.get(f"{own.path}/sensor").json()["kind"] == "accelerometer"
    assert device.post(f"/machines/{own.machine}/speed", json={"rpm": 900}).status_code == 204
    assert server.get(f"/machines/{own.machine} new/speed")["rpm"]["value"] == 900
    refused(device.get(f"{other.path}/sensor"), 403)
    refused(device.post(f"/machines/{other.machine}/speed", json={"rpm": 900}), 403)


def test_a_device_key_uploads_to_its_own_machine_until_it_is_revoked(server):
    own, other = server.section(), server.section()
    made = key(server, "device", machine=own.machine)
    device = server.client(made["key"])
    assert device.post(f"{own.path}/scores", content=wav(0)).status_code == 201
    refused(device.post(f"{other.path}/scores", content=wav(0)), 403, own.machine)
    assert made["key"] not in server.http.get("/admin/keys").text
    server.ok("DELETE", f"/admin/keys/{made['id']}")
    refused(device.post(f"{own.path}/scores", content=wav(0)), 401)


def test_a_link_opens_one_session_which_ends_with_its_key(server):
    made = key(server, "viewer")
    link = server.client(server.client(made["key"]).post("/links").json()["key"])
    refused(link.get("/machines"), 403)
    session = server.client(link.post("/session").json()["key"])
    refused(link.post("/session"), 401)
    assert session.get("/session").json()["role"] == "viewer"
    server.ok("DELETE", f"/admin/keys/{made['id']}")
    refused(session.get("/machines"), 401)


def test_the_first_start_makes_a_private_key_and_sessions_last_while_it_does(tmp_path):
    with Server(tmp_path / "data", "api", admin_key="") as server:
        secret = (file := server.folder / "admin.key").read_text().strip()
        assert file.stat().st_mode & 0o077 == 0
        assert str(file) in server.log.read_text()
        assert secret not in server.log.read_text()
        assert server.cli("link").stdout.startswith(f"{server.url}/#link=")
        session = server.ok("POST", "/session")["key"]
    for admin_key, status in (("", 200), ("another-key", 401)):
        with Server(server.folder, "api", admin_key=admin_key) as server:
            assert server.client(session).get("/machines").status_code == status


def test_a_keys_name_is_its_own_until_it_is_revoked(server):
    made = key(server, "viewer", name="Åse")
    refused(server.http.post("/admin/keys", json={"name": "åse", "role": "operator"}), 409, "already")
    server.ok("DELETE", f"/admin/keys/{made['id']}")
    key(server, "operator", name="åse")
