"""Signing in through OpenID Connect: the authorization code flow with PKCE, which ends in a one-time link."""

import logging

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from app.access import people
from app.access.provider import Provider
from app.db import OUTAGES
from app.errors import Forbidden
from app.service import Service

_TIMEOUT = 10  # seconds for each answer of the provider
_TO_SIGN_IN = 900  # seconds that a person has at the provider
_CAUSES = {"mismatching_state": "expired", "access_denied": "denied"}  # by OAuth's error code
# ValueError and RuntimeError are what Authlib raises for an answer that is no JSON, or that lacks an endpoint.
_FAILURES = (AuthlibBaseError, JoseError, httpx2.HTTPError, ValueError, RuntimeError, *OUTAGES)

log = logging.getLogger(__name__)


def routes(service: Service, provider: Provider, home: str) -> Starlette:
    """To be mounted at `home`/auth. Its cookie holds only the state of a sign-in that is under way."""
    client = OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": provider.scopes, "code_challenge_method": "S256", "timeout": _TIMEOUT},
    )

    async def login(request: Request) -> Response:
        prompt = {"prompt": "login"} if "another" in request.query_params else {}
        return await client.authorize_redirect(request, f"{home}/auth/callback", **prompt)

    async def callback(request: Request) -> Response:
        token = await client.authorize_access_token(request)
        if not (claims := token.get("userinfo") if "id_token" in token else None):
            raise ValueError("The provider sent no ID token.")
        if claims["iss"].rstrip("/") != provider.issuer.rstrip("/"):
            raise ValueError(f"The provider calls itself {claims['iss']}. Correct STETHOS_OIDC_ISSUER.")
        complete = provider.groups(claims) is not None and "name" in claims
        if not complete and "userinfo_endpoint" in client.server_metadata:  # some keep their ID tokens small
            claims = await client.userinfo(token=token) | claims
        secret = await run_in_threadpool(people.admit, service, provider.account(claims))
        return RedirectResponse(f"{home}/#link={secret}", 303, {"Cache-Control": "no-store"})

    async def refuse(request: Request, error: Exception) -> Response:
        """With a code and no text, so that nobody can make a link that shows words of their own."""
        if isinstance(error, Forbidden):
            cause = error.facts["cause"]
        else:
            log.warning("A sign-in failed: %r", f"{type(error).__name__}: {error}"[:500])
            cause = _CAUSES.get(getattr(error, "error", ""), "failed")
        return RedirectResponse(f"{home}/#/?refused={cause}", 303)

    cookie = Middleware(
        SessionMiddleware,
        secret_key=provider.client_secret,  # every API process has it, and unlike the admin key no person chose it
        session_cookie="stethos-sign-in",
        max_age=_TO_SIGN_IN,
        https_only=home.startswith("https:"),
    )
    return Starlette(
        routes=[Route("/login", login), Route("/callback", callback)],
        middleware=[cookie],
        exception_handlers=dict.fromkeys((Forbidden, *_FAILURES), refuse),
    )
