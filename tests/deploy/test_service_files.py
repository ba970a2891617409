"""The shipped nginx and systemd files, with only their paths and ports changed."""

import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
import trustme
import yaml
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tests.fleet import Daemon
from tests.support import KEY, STETHOS, free_port, refused, wav

DEPLOY = Path(__file__).parents[2] / "deploy"


def adapted(name, changes):
    text = (DEPLOY / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def program(missing):
    return lambda name: shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(f"needs {name}")


def test_systemd_has_no_complaint_about_the_unit(tmp_path, program):
    (unit := tmp_path / "stethos.service").write_text(adapted("stethos.service", {"/opt/stethos/bin/stethos": STETHOS}))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "stethos" not in done.stderr


def test_the_service_works_through_nginx_with_tls(tmp_path, server, program):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "certificate.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    port = free_port()
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/stethos": str(tmp_path),
        "http://127.0.0.1:8000": server.url,
    }
    folders = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ access_log off; {folders}\n{adapted('nginx.conf', changes)} }}"
    )
    nginx = Daemon([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], port=port)
    site, key = f"https://127.0.0.1:{port}", {"Authorization": f"Bearer {KEY}"}
    try:
        with httpx.Client(base_url=site, verify=trust, trust_env=False, timeout=120) as http:
            scores, clip = f"/api/v1{server.section().path}/scores", wav(0, seconds=40)  # past nginx's default 1 MB
            refused(http.post(scores, content=bytes(30 << 20)), 401)
            score = http.post(scores, content=iter([clip]), headers=key).raise_for_status().json()
            assert http.get(f"/api/v1/clips/{score['clip_id']}/audio", headers=key).content == clip
            assert "Stethos" in http.get("/").text
            assert http.get("/api/v1/status/", headers=key).headers["location"] == f"{site}/api/v1/status"
    finally:
        nginx.stop()


def test_compose_gives_every_process_its_settings_and_trusts_a_proxy_behind_the_bridge():
    services = yaml.safe_load((DEPLOY.parent / "docker-compose.yml").read_text())["services"]
    assert {service.get("env_file") for service in services.values() if "build" in service} == {".env"}
    trusted = services["api"]["environment"]["FORWARDED_ALLOW_IPS"].partition(":-")[2].rstrip("}")
    hosts = ProxyHeadersMiddleware(None, trusted).trusted_hosts
    assert ("172.18.0.1" in hosts, "203.0.113.7" in hosts) == (True, False)
