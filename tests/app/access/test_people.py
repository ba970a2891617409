"""Signing in, against a real OpenID Connect provider."""

from datetime import datetime, timedelta

import pytest

from app.access.provider import Provider
from app.db.base import now
from app.settings import Settings
from models.errors import Refusal
from tests.provider import PROGRAM, Glewlwyd
from tests.support import refused

GROUPS = {"oidc_admin_groups": "it", "oidc_operator_groups": "fitters, shift leads", "oidc_viewer_groups": "staff"}
SETTINGS = {"oidc_issuer": "https://id.example", "oidc_client_id": "a", "oidc_client_secret": "b", "public_url": "/"}


@pytest.fixture(scope="module")
def provider(missing, tmp_path_factory):
    if not PROGRAM:
        missing("needs Glewlwyd")
    with Glewlwyd(tmp_path_factory.mktemp("provider")) as running:
        yield running


@pytest.fixture(scope="module")
def server(provider):
    with provider.server(**GROUPS) as running:
        yield running
    assert "Traceback" not in running.log.read_text()
    assert provider.settings["oidc_client_secret"] not in running.log.read_text()


def landing(provider, user):
    browser = provider.browser(user)
    return browser.get(provider.callback(browser)).headers["location"].removeprefix(provider.home)


def signed_in(server, provider, user):
    link = server.client(landing(provider, user).removeprefix("/#link="))
    session = link.post("/session").json()
    refused(link.post("/session"), 401)
    assert timedelta(hours=11) < datetime.fromisoformat(session["expires_at"]) - now() <= timedelta(hours=12)
    return server.client(session["key"])


def test_the_highest_role_of_a_persons_groups_holds_and_there_is_none_by_default(server, provider):
    ann = signed_in(server, provider, provider.add("Ann Ås", "staff", "shift leads"))
    assert ann.get("/session").json().items() >= {"name": "Ann Ås", "role": "operator"}.items()
    assert ann.post("/machines", json={"name": "P-1", "type": "pump"}).status_code == 201
    refused(ann.get("/admin/people"), 403)
    refused(ann.post("/links"), 403)

    assert landing(provider, provider.add("Guest", "canteen")) == "/#/?refused=no-role"
    assert landing(provider, provider.add("Nobody")) == "/#/?refused=no-role"
    seen = {person["name"]: (person["role"], person["groups"]) for person in server.get("/admin/people")["items"]}
    assert (seen["Guest"], seen["Nobody"]) == ((None, ["canteen"]), (None, []))
    assert {"Ann Ås", "Guest"} & {person["name"] for person in ann.get("/people").json()["items"]} == {"Ann Ås"}


def test_the_log_tells_namesakes_apart_and_follows_a_person_through_a_new_name(server, provider):
    section, users = server.section(), [provider.add("Kim", "fitters") for _ in range(2)]
    for rpm, user in enumerate(users, 1):
        signed_in(server, provider, user).patch(section.path, json={"rpm": rpm})
    provider.change(users[0], name="admin")
    signed_in(server, provider, users[0]).patch(section.path, json={"rpm": 3})
    entries = server.get(f"{section.path}/audit")["items"][-3:]
    first, second, again = (entry["person_id"] for entry in entries)
    assert first == again != second
    assert [entry["who"] for entry in entries] == ["Kim", "Kim", f"admin (person {first})"]
    texts = [entry["text"] for entry in server.get("/admin/audit", person=second)["items"]]
    assert texts == ["Has the role operator, by their groups.", "Signed in.", entries[1]["text"]]


def test_a_changed_role_ends_earlier_sessions_and_so_does_blocking(server, provider):
    user = provider.add("Bo", "it")
    as_admin = signed_in(server, provider, user)
    path = f"/admin/people/{as_admin.get('/session').json()['person_id']}"
    refused(as_admin.patch(path, json={"blocked": True}), 409, "yourself")
    provider.change(user, groups=["staff"])
    as_viewer = signed_in(server, provider, user)
    refused(as_admin.get("/machines"), 401)
    assert as_viewer.get("/session").json()["role"] == "viewer"

    server.ok("PATCH", path, json={"blocked": True})
    assert server.get("/admin/audit", newest=True, limit=1)["items"][0]["text"].startswith("Blocked 'Bo' (person ")
    refused(as_viewer.get("/machines"), 401)
    assert landing(provider, user) == "/#/?refused=blocked"
    server.ok("PATCH", path, json={"blocked": False})
    unblocked = signed_in(server, provider, user)
    provider.change(user, groups=["canteen"])
    assert landing(provider, user) == "/#/?refused=no-role"
    refused(unblocked.get("/machines"), 401)


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(server, provider):
    user = provider.add("Cy", "staff")
    own, other = provider.browser(user), provider.browser(user)
    address = provider.callback(own)
    assert other.get(address).headers["location"].endswith("refused=expired")
    assert "#link=" in own.get(address).headers["location"]
    assert own.get(address).headers["location"].endswith("refused=expired")
    assert own.get(provider.callback(own).replace("code=", "code=x")).headers["location"].endswith("refused=failed")
    assert own.get(f"{server.url}/auth/callback?error=access_denied").headers["location"].endswith("refused=denied")
    assert "prompt=login" in own.get(f"{server.url}/auth/login?another").headers["location"]


def test_while_the_provider_is_out_of_order_nobody_signs_in_and_keys_work(server, provider):
    browser = provider.browser(provider.add("Di", "it"))
    address = provider.callback(browser)
    provider.admin.put("/api/mod/plugin/oidc/disable").raise_for_status()
    try:
        assert browser.get(address).headers["location"].endswith("refused=failed")
        assert server.get("/session")["role"] == "admin"
    finally:
        provider.admin.put("/api/mod/plugin/oidc/enable").raise_for_status()


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("groups", {"groups": "cn=it,dc=plant"}, "admin"),
        ("realm_access.roles", {"realm_access": {"roles": [7, "staff"]}}, "viewer"),
        ("https://plant.example/groups", {"https://plant.example/groups": ["staff"]}, "viewer"),
        ("groups", {"groups": ["Staff", "", "cn=it"]}, None),
        ("groups", {"groups": {"staff": True}}, None),
        ("realm_access.roles", {"realm_access": "staff", "groups": ["staff"]}, None),
    ],
)
def test_groups_are_read_as_providers_send_them(claim, claims, role):
    groups = {"oidc_admin_groups": '["cn=it,dc=plant"]', "oidc_viewer_groups": "staff,", "oidc_groups_claim": claim}
    account = Provider.of(Settings(**SETTINGS, **groups)).account({"iss": "i", "sub": "s", "name": "A\0\nB"} | claims)
    assert (account.role, account.name) == (role, "A B")


@pytest.mark.parametrize(
    "wrong",
    [
        {"oidc_issuer": "http://id.example"},
        {"oidc_issuer": "id.example"},
        {"oidc_client_secret": None},
        {"public_url": None},
        {"oidc_admin_groups": "[it]"},
    ],
)
def test_settings_that_cannot_work_are_named(wrong):
    with pytest.raises(Refusal, match=f"STETHOS_{next(iter(wrong)).upper()}"):
        Provider.of(Settings(**SETTINGS | wrong))
