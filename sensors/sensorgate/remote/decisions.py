"""Deciding and authorizing on a deployed stack. Both go through its API, which takes the actor from the signature."""

import os
from typing import TypeVar
from urllib.parse import quote

import boto3
import msgspec
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from sensorgate.basics.errors import EngineError, NotFoundError, UsageError
from sensorgate.basics.names import checked
from sensorgate.basics.serialization import Value, to_json
from sensorgate.basics.text import clean, head
from sensorgate.model.ledger import LedgerFinding
from sensorgate.model.round import Disclosure
from sensorgate.store.aws.failures import translated
from sensorgate.store.aws.stack import outputs

T = TypeVar("T")

_URL_VARIABLE = "SENSORGATE_API_URL"
_TIMEOUT_SECONDS = 60


class _Refusal(Value, frozen=True):
    message: str


def decide_finding(
    stack: str, execution_id: str, finding_id: str, status: str, reason: str, reference: str | None
) -> LedgerFinding:
    path = f"{_segment('execution', execution_id)}/findings/{_segment('finding', finding_id)}/decisions"
    body = {"as": status, "reason": clean(reason), "reference": reference and clean(reference)}
    return _post(stack, path, body, LedgerFinding)


def authorize(stack: str, execution_id: str, stage: str, reason: str) -> Disclosure:
    path = f"{_segment('execution', execution_id)}/stages/{_segment('stage', stage)}/authorizations"
    return _post(stack, path, {"reason": clean(reason)}, Disclosure)


def _segment(kind: str, name: str) -> str:
    return quote(checked(kind, name), safe="")


def _post(stack: str, path: str, body: dict[str, str | None], kind: type[T]) -> T:
    """Sent once: a repeated authorization would allow a second round."""
    base = (os.environ.get(_URL_VARIABLE) or outputs(stack).api_url).rstrip("/")
    request = AWSRequest("POST", f"{base}/v1/executions/{path}", {"Content-Type": "application/json"}, to_json(body))
    with translated(f"call the API at {base}"):
        session = boto3.Session()
        if not session.region_name:
            raise UsageError(f"no AWS region is set for the stack {stack!r}: set AWS_DEFAULT_REGION")
        if (credentials := session.get_credentials()) is None:
            raise UsageError("no AWS credentials were found, and a decision is recorded under their identity")
        SigV4Auth(credentials.get_frozen_credentials(), "execute-api", session.region_name).add_auth(request)
        answer = URLLib3Session(timeout=_TIMEOUT_SECONDS, proxies=get_environ_proxies(base)).send(request.prepare())
    status = answer.status_code
    try:
        if 200 <= status < 300:
            return msgspec.json.decode(answer.content, type=kind)
        message = head(msgspec.json.decode(answer.content, type=_Refusal).message, 2_000)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise EngineError(f"{base} answered {status}, but not as sensorgate's API does: {error}") from error
    if status in (401, 403):
        raise UsageError(f"the API refused this identity ({message}); deciding needs the stack's DecidePolicyArn")
    errors: dict[int, type[UsageError]] = {400: UsageError, 404: NotFoundError}
    raise errors[status](message) if status in errors else EngineError(f"the API answered {status}: {message}")
