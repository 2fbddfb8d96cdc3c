"""The dashboard's pages. `serve` adds them to the API's routes; the stack does not."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_type_hints

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response

from sensorgate.api import requests, views
from sensorgate.api.problem import Problem
from sensorgate.basics.errors import EngineError, NotFoundError, UsageError
from sensorgate.basics.serialization import Value
from sensorgate.model.sensor_run import RunSummary
from sensorgate.model.stats import SensorStats, stats
from sensorgate.render.html import pages
from sensorgate.steps import query, waivers
from sensorgate.store.protocol import Store

Page = Callable[[Store, Any], str]

_FINDINGS_SHOWN = 100
_RECENT_RUNS = 1_000


def mount(app: APIGatewayHttpResolver, store: Store) -> None:
    routes: dict[str, Page] = {
        "/": _executions,
        "/executions/<executionId>": _execution,
        "/executions/<executionId>/findings": _findings,
        "/sensor-runs/<sensorRunId>": _sensor_run,
        "/sensors": _sensors,
        "/sensors/<sensorId>": _sensor,
    }
    for rule, page in routes.items():
        app.get(rule)(_endpoint(app, store, page))


def _endpoint(app: APIGatewayHttpResolver, store: Store, page: Page) -> Callable[..., Response[str]]:
    kind = get_type_hints(page)["asked"]
    policy = pages.policy("'self'") + "; frame-ancestors 'none'"

    def endpoint(**path: str) -> Response[str]:
        try:
            status, html = 200, page(store, requests.parameters(kind, path, app.current_event.query_string_parameters))
        except (UsageError, EngineError) as error:
            problem = Problem.of(error)
            status, html = problem.status_code, _served("problem", problem=problem)
        return Response(status, "text/html; charset=utf-8", html, {"Content-Security-Policy": policy})

    return endpoint


def _executions(store: Store, asked: requests.Paged) -> str:
    page = store.executions(asked.limit, asked.cursor)
    executions = []
    for execution in page.items:
        # Retention may take an execution's rounds before it takes the execution.
        with suppress(NotFoundError):
            executions.append(views.execution(store, execution.execution_id))
    inert = [sensor.sensor_id for sensor, _ in _health(store) if sensor.inert]
    return _served("executions", executions=executions, cursor=page.next_cursor, inert=inert)


def _execution(store: Store, asked: requests.OfExecution) -> str:
    return _served("execution", stories=views.stories(store, asked.execution_id), shown=_FINDINGS_SHOWN)


def _findings(store: Store, asked: requests.FindingsQuery) -> str:
    ledger = waivers.findings(store, asked.execution_id, asked.stage)
    return _served("findings", asked=asked, page=views.findings_page(ledger, asked, asked.limit))


def _sensor_run(store: Store, asked: requests.OfRun) -> str:
    return _served("run", row=query.sensor_run(store, asked.sensor_run_id, full=asked.full))


def _sensors(store: Store, asked: Value) -> str:
    return _served("sensors", sensors=_health(store))


def _sensor(store: Store, asked: requests.OfSensor) -> str:
    runs = views.recent_runs(store, asked.sensor_id, asked.limit)
    return _served("sensor", sensors=[(stats(runs), runs)])


def _health(store: Store) -> list[tuple[SensorStats, list[RunSummary]]]:
    """Each sensor that ran lately, with its runs. The inert come first."""
    by_sensor = defaultdict(list)
    for run in views.recent_runs(store, None, _RECENT_RUNS):
        by_sensor[run.sensor_id].append(run)
    sensors = [(stats(runs), runs) for _, runs in sorted(by_sensor.items())]
    return sorted(sensors, key=lambda sensor: not sensor[0].inert)


def _served(template: str, **values: object) -> str:
    return pages.render(template, served=True, **values)
