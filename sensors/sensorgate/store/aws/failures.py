"""How the AWS libraries' failures become the engine's."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from pynamodb.exceptions import PynamoDBException

from sensorgate.basics.errors import EngineError


@contextmanager
def translated(action: str) -> Iterator[None]:
    """`action` completes the words "cannot ..."."""
    try:
        yield
    except (BotoCoreError, ClientError, PynamoDBException) as error:
        # PynamoDB's own words can be as bare as "Failed to write transaction items".
        raise EngineError(f"cannot {action}: {getattr(error, 'cause', None) or error}") from error
