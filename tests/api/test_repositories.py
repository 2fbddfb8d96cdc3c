"""The routes, where repositories share an execution's id."""

import pytest

from support.teams import repository

SCOPED = "/v1/repositories/example.com,team,website"


@pytest.fixture
def reports(ws):
    payments = repository(ws, "example.com/team/payments", {"a.py": ""})
    (payments.outside / "s.sh").write_text("exit 127")
    broken = [payments.round() for _ in range(3)][-1]
    return broken.json, repository(ws, "example.com/team/website", {"a.py": ""}).round().json


def test_a_bare_id_is_a_conflict_and_a_repository_settles_it(api, reports):
    payments, website = reports
    conflict = api.get("/v1/executions/e/stages/default")
    assert (conflict.status, conflict.json["candidates"]) == (409, [payments["repository"], website["repository"]])
    assert api.get(f"/v1/executions/e/stages/default?repository={payments['repository']}").json == payments
    assert api.get(f"{SCOPED}/executions/e/stages/default").json == website
    for query in (f"repository={website['repository']}", f"commit={website['commit']}&branch=work"):
        assert [found["repository"] for found in api.get(f"/v1/executions?{query}").json["items"]] == [
            website["repository"]
        ]
    assert api.get(f"{SCOPED}/executions/e/sensor-runs?branch=other").json["items"] == []


def test_a_route_in_one_repository_gives_nothing_of_another(api, reports):
    payments, website = reports
    assert api.get(f"{SCOPED}/sensor-runs/{website['sensorRuns'][0]['sensorRunId']}").status == 200
    assert api.get(f"{SCOPED}/sensor-runs/{payments['sensorRuns'][0]['sensorRunId']}").status == 404
    assert api.get(f"{SCOPED}/executions?repository={payments['repository']}").status == 400
    assert api.get(f"{SCOPED}/trees/{payments['treeDigest']}/stages/default/verification").json["reason"] == "no-round"
    assert api.get(f"{SCOPED}/trees/{website['treeDigest']}/stages/default/verification").json["verified"]


def test_a_healthy_sensor_does_not_hide_its_inert_namesake(api, reports):
    worst = api.get("/v1/sensors/s/stats").json
    assert (worst["repository"], worst["inert"], worst["runs"]) == (reports[0]["repository"], True, 3)
    assert not api.get(f"{SCOPED}/sensors/s/stats").json["inert"]
