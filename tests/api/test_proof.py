import pytest

from sensorgate.model.round_key import ExecutionKey
from sensorgate.store import keys


def path(row):
    return f"/v1/sensor-runs/{row.sensor_run_id}/proof/{row.evidence.proof[0].sha256}"


@pytest.mark.parametrize(
    ("name", "kind", "disposition"),
    [
        ("steps/1 größe.PNG", "image/png", "inline; filename*=UTF-8''1%20gr%C3%B6%C3%9Fe.PNG"),
        ("chart.svg", "image/svg+xml", "attachment; filename*=UTF-8''chart.svg"),
        ("index.html", "application/octet-stream", "attachment; filename*=UTF-8''index.html"),
        ('a"\r\nb: c', "application/octet-stream", "attachment; filename*=UTF-8''a%22%0D%0Ab%3A%20c"),
    ],
)
def test_only_what_cannot_run_script_is_served_inline(api, stored, name, kind, disposition):
    reply = api.get(path(stored({name: b"\x00\xff"})))
    assert (reply.status, reply.body) == (200, b"\x00\xff")
    assert (reply.headers["Content-Type"], reply.headers["Content-Disposition"]) == (kind, disposition)
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Content-Security-Policy"].startswith("sandbox")


@pytest.mark.parametrize(
    ("asked", "status", "body", "span"),
    [
        ("bytes=2-4", 206, b"234", "bytes 2-4/10"),
        ("bytes=7-", 206, b"789", "bytes 7-9/10"),
        ("bytes=-2", 206, b"89", "bytes 8-9/10"),
        ("bytes=8-99", 206, b"89", "bytes 8-9/10"),
        ("bytes=10-", 416, b"", "bytes */10"),
        ("bytes=0-1,4-5", 200, b"0123456789", None),
    ],
)
def test_a_video_can_be_read_in_ranges(api, stored, asked, status, body, span):
    reply = api.get(path(stored({"run.webm": b"0123456789"})), Range=asked)
    assert (reply.status, reply.body, reply.headers.get("Content-Range")) == (status, body, span)


def test_a_row_gives_only_the_proof_that_it_lists_and_that_is_still_stored(api, store, stored):
    row = stored({"a.png": b"a"})
    store.put_blob(keys.proof(ExecutionKey(None, "e"), "0" * 64), b"of another row")
    assert api.get(f"/v1/sensor-runs/{row.sensor_run_id}/proof/{'0' * 64}").status == 404
    store.blob_path(keys.proof(ExecutionKey(None, "e"), row.evidence.proof[0].sha256)).unlink()
    assert api.get(path(row)).problem == (404, "proof file 'a.png' is no longer in blob storage")
