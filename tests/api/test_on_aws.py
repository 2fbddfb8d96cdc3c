"""The Lambda handler, and `serve` over a stack, on the emulator."""

import signal
from urllib.parse import parse_qs, urlsplit

import pytest

from infra.emulator.stack import CALLER_ARN
from support.emulated import submit
from support.kit import FIND_BAD, finish
from tests.api.client import Client


@pytest.fixture
def store(stack):
    return stack.store


@pytest.fixture
def gateway(stack):
    return Client(stack.api_url)


def test_a_submitted_round_is_read_and_its_finding_waived_as_the_iam_caller(ws, gateway):
    ws.shell(FIND_BAD, "{files}")
    ws.branch_off()
    ws.write({"a.py": "BAD"})
    printed = submit(ws, "--execution", "x")
    assert gateway.get("/v1/executions/x/stages/default").json == printed.json
    assert gateway.get("/v1/sensors/s/stats").json["results"]["FAIL"] == 1

    (finding,) = gateway.get("/v1/executions/x/findings").json["items"]
    gateway.send("POST", f"/v1/executions/x/findings/{finding['id']}/decisions", {"as": "waived", "reason": "r"})
    after = submit(ws, "--execution", "x")
    assert (after.code, after.json["disclosures"][0]["actor"]) == (0, CALLER_ARN)


def test_proof_is_a_short_lived_link_from_the_stack_and_bytes_from_serve(ws, gateway, stored):
    row = stored({"index.html": b"<script></script>"})
    path = f"/v1/sensor-runs/{row.sensor_run_id}/proof/{row.evidence.proof[0].sha256}"
    reply = gateway.get(path)
    link = urlsplit(reply.headers["Location"])
    signed = parse_qs(link.query)
    assert (reply.status, link.hostname, signed["X-Amz-Expires"]) == (302, "127.0.0.1", ["300"])
    assert signed["response-content-type"] == ["application/octet-stream"]
    assert signed["response-content-disposition"][0].startswith("attachment")
    assert Client(f"http://{link.netloc}").get(f"{link.path}?{link.query}").body == b"<script></script>"

    server = ws.spawn("serve", "--port", "0")
    try:
        served = Client(server.stdout.readline().strip())
        assert served.get(path).body == b"<script></script>"
        assert path.encode() in served.get("/executions/e").body
        assert b"lint" in served.get("/sensors").body
    finally:
        server.send_signal(signal.SIGTERM)
        finish(server)


def test_a_table_that_is_gone_is_503_and_logged(stack, gateway, monkeypatch):
    monkeypatch.setenv("SENSORGATE_TABLE", "gone")
    status, message = gateway.get("/v1/executions").problem
    assert status == 503
    assert "gone" in message
    assert [(line["level"], line["path"]) for line in stack.logged()] == [("ERROR", "/v1/executions")]
