"""The OpenID Connect provider as the settings describe it, and what its claims mean here."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from app.db.tables.access import Role
from app.settings import Settings
from gateway.types import LOOPBACK
from models.errors import Refusal

_NEEDED = ("oidc_issuer", "oidc_client_id", "oidc_client_secret")
_ROLES: tuple[Role, ...] = ("admin", "operator", "viewer")  # the first that fits is given
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Account:
    """Somebody whom the provider vouches for. Only the issuer and the subject say who: names get reused."""

    issuer: str
    subject: str
    name: str
    email: str | None
    groups: list[str]
    role: Role | None


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    groups_claim: str
    roles: dict[Role, frozenset[str]]  # the groups that have each

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        """None if people do not sign in. Settings that cannot work stop the start."""
        given = [getattr(settings, name) for name in _NEEDED]
        if not any(given):
            return None
        for name in (*_NEEDED, "public_url"):
            if not getattr(settings, name):
                raise Refusal(f"Signing in through OpenID Connect needs STETHOS_{name.upper()} too. Set it.")
        issuer, client_id, secret = given
        if not _protected(issuer):
            raise Refusal("STETHOS_OIDC_ISSUER is wrong. Give the provider's address, which begins with https://.")
        scopes = " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()]))
        roles = {role: _group_list(settings, f"oidc_{role}_groups") for role in _ROLES}
        return cls(issuer, client_id, secret, scopes, settings.oidc_groups_claim, roles)

    def groups(self, claims: Mapping[str, Any]) -> list[str] | None:
        """None if the claims do not say. A claim's name may be a path, such as `realm_access.roles`."""
        found: Any = claims
        for key in [self.groups_claim] if self.groups_claim in claims else self.groups_claim.split("."):
            found = found.get(key) if isinstance(found, Mapping) else None
        if found is None:
            return None
        return [group for group in (found if isinstance(found, list) else [found]) if isinstance(group, str)]

    def account(self, claims: Mapping[str, Any]) -> Account:
        groups = self.groups(claims) or []
        role = next((role for role, allowed in self.roles.items() if allowed.intersection(groups)), None)
        names = (_line(claims.get(claim)) for claim in ("name", "preferred_username", "email", "sub"))
        name, email = next(filter(None, names), "Unnamed"), _line(claims.get("email")) or None
        return Account(claims["iss"], claims["sub"], name, email, sorted(set(map(_line, groups))), role)


def _protected(url: str) -> bool:
    """Without TLS, anybody on the way could swap the provider's signing keys."""
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    schemes = ("http", "https") if address.hostname in LOOPBACK else ("https",)
    return bool(address.hostname) and address.scheme in schemes


def _group_list(settings: Settings, name: str) -> frozenset[str]:
    """With commas between, or as a JSON list for names that hold commas themselves."""
    text: str = getattr(settings, name)
    try:
        groups = json.loads(text) if text.startswith("[") else text.split(",")
        return frozenset(filter(None, map(str.strip, groups)))
    except (ValueError, TypeError):
        raise Refusal(f'STETHOS_{name.upper()} is wrong. Write one,two or ["one", "two"].') from None


def _line(claim: object) -> str:
    """People may choose their own names at the provider."""
    printable = "".join(letter if letter.isprintable() else " " for letter in claim) if isinstance(claim, str) else ""
    return re.sub(" +", " ", printable).strip()[:_LONGEST_NAME]
