"""Debian's OpenID Connect provider, Glewlwyd, on loopback."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
from joserfc.jwk import RSAKey

from tests.support import Server, free_port, until

PROGRAM = shutil.which("glewlwyd")
PASSWORD = "password"  # the schema gives it to the admin, and the tests to everybody else

_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
_CLIENT = {"client_id": "stethos", "client_secret": "the-client-secret"}
_numbers = count()


class Glewlwyd:
    """It knows one client: the Stethos that `server` starts."""

    def __init__(self, folder):
        self.folder, self.port, self.home_port = folder, free_port(), free_port()
        self.url, self.home = (f"http://127.0.0.1:{port}" for port in (self.port, self.home_port))
        self.issuer = f"{self.url}/api/oidc"
        self.settings = {f"oidc_{name}": value for name, value in {"issuer": self.issuer, **_CLIENT}.items()}
        self.settings |= {"public_url": self.home, "oidc_scopes": "openid"}

    def __enter__(self):
        self._create_database()
        modules = {"USER": "user", "CLIENT": "client", "AUTH_SCHEME": "scheme", "PLUGIN": "plugin"}
        settings = {f"{name}_MODULE_PATH": f"/usr/lib/glewlwyd/{folder}" for name, folder in modules.items()} | {
            "USER_MIDDLEWARE_MODULE_PATH": self.folder,
            "PORT": self.port,
            "BIND_ADDRESS": "127.0.0.1",
            "EXTERNAL_URL": self.url,
            "COOKIE_SECURE": 0,
            "DATABASE_TYPE": "sqlite3",
            "DATABASE_SQLITE3_PATH": self.folder / "glewlwyd.db",
            "LOG_MODE": "file",
            "LOG_FILE": self.folder / "glewlwyd.log",
            "LOG_LEVEL": "DEBUG",
        }
        environment = os.environ | {f"GLWD_{name}": str(value) for name, value in settings.items()}
        self.process = subprocess.Popen([PROGRAM, "--env-variables"], env=environment)
        until(lambda: self.process.poll() is not None or self._answers())
        assert self.process.poll() is None
        try:
            self._configure()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def _create_database(self):
        with closing(sqlite3.connect(self.folder / "glewlwyd.db")) as db:
            db.executescript(f"PRAGMA synchronous=OFF; {_SCHEMA.read_text()}")
            groups = json.dumps({"multiple": True, "read": True, "write": True})
            with_groups = """json_set(gumi_parameters, '$."data-format".groups', json(?))"""
            db.execute(f"UPDATE g_user_module_instance SET gumi_parameters = {with_groups}", [groups])
            db.commit()

    def _answers(self):
        with suppress(httpx.TransportError):
            self.admin = self.browser("admin")
            return True

    def _configure(self):
        key = RSAKey.generate_key(2048)
        parameters = {
            "iss": self.issuer,
            "jwks-private": json.dumps({"keys": [key.as_dict(private=True, alg="RS256", kid="one")]}),
            "default-kid": "one",
            "access-token-duration": 3_600,
            "jwks-show": True,
            "auth-type-code-enabled": True,
            "auth-type-refresh-enabled": True,
            "pkce-allowed": True,
            "pkce-required": True,
            "allowed-scope": ["openid"],
            "name-claim": "mandatory",
            "email-claim": "mandatory",
            "claims": [{"name": "groups", "user-property": "groups", "type": "string", "mandatory": True}],
        }
        plugin = {"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters}
        self.admin.post("/api/mod/plugin/", json=plugin).raise_for_status()
        client = _CLIENT | {
            "confidential": True,
            "redirect_uri": [f"{self.home}/auth/callback"],
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        }
        self.admin.post("/api/client/", json=client).raise_for_status()

    def server(self, **settings):
        return Server(self.folder / "data", "api", port=self.home_port, **self.settings, **settings)

    def add(self, name, *groups):
        """Gives the new account's user name."""
        user = f"user{next(_numbers)}"
        account = {"username": user, "password": PASSWORD, "email": f"{user}@plant.example", "scope": ["openid"]}
        self.admin.post("/api/user/", json=account | {"name": name, "groups": groups}).raise_for_status()
        return user

    def change(self, user, **facts):
        account = self.admin.get(f"/api/user/{user}").json()
        self.admin.put(f"/api/user/{user}", json=account | facts).raise_for_status()

    def browser(self, user):
        """A client that has done what the provider's own pages do: given the password, and agreed."""
        client = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=120)
        client.post("/api/auth/", json={"username": user, "password": PASSWORD}).raise_for_status()
        if user != "admin":
            client.put(f"/api/auth/grant/{_CLIENT['client_id']}", json={"scope": "openid"}).raise_for_status()
        return client

    def callback(self, browser):
        """Begins a sign-in, and gives the address that the provider sends the browser back to."""
        authorization = browser.get(f"{self.home}/auth/login").headers["location"]
        return browser.get(f"{authorization}&g_continue").headers["location"]
