"""No request that the OpenAPI document suggests, valid or not, gets a 500."""

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error

from tests.support import KEY, Server, wav


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fuzz") / "data") as server:
        section = server.section(8)
        section.train()
        section.score(wav(100))
        yield schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    assert "Traceback" not in server.log.read_text()


# A made-up hook would send to a made-up address.
schema = schemathesis.pytest.from_fixture("api").exclude(method="POST", path="/api/v1/admin/hooks")


@schema.parametrize()
@settings(max_examples=8, suppress_health_check=list(HealthCheck))
def test_no_request_gives_a_500(case):
    case.call_and_validate(headers={"Authorization": f"Bearer {KEY}"}, checks=[not_a_server_error])
