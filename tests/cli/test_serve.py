import signal
import socket

from support.kit import finish
from tests.api.client import Client


def test_serve_needs_no_aws_library_sees_new_rounds_and_stops_cleanly(ws):
    absent = ws.outside / "absent"
    absent.mkdir()
    for name in ("boto3", "botocore", "pynamodb", "pydantic"):
        (absent / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    ws.shell("true")
    ws.branch_off()
    server = ws.spawn("serve", "--port", "0", env={"PYTHONPATH": str(absent)})
    try:
        url = server.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        printed = ws.round().json
        assert Client(url).get("/v1/executions/e/stages/default").json == printed
        assert b'href="/executions/e?repository=' in Client(url).get("/").body
    finally:
        server.send_signal(signal.SIGTERM)
        ended = finish(server)
    assert (ended.code, ended.stderr) == (0, "")


def test_a_port_in_use_is_named_with_the_way_out(ws):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        answer = ws.cli("serve", "--port", port)
    assert answer.code == 2
    assert f"port {port}" in answer.stderr
    assert "--port 0" in answer.stderr
