"""What a function's variables name. Clients are kept for as long as the container stays warm."""

import os
from functools import lru_cache

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import unpack
from sensorgate.remote.bucket import Bucket
from sensorgate.runner.protocol import Assignment
from sensorgate.store.aws.store import AwsStore
from sensorgate.store.protocol import Store

_store = lru_cache(maxsize=1)(AwsStore)
_bucket = lru_cache(maxsize=1)(Bucket)


def store() -> Store:
    days = int(os.environ.get("SENSORGATE_RETENTION_DAYS") or 0)
    return _store(os.environ["SENSORGATE_TABLE"], os.environ["SENSORGATE_BUCKET"], days or None)


def bucket() -> Bucket:
    return _bucket(os.environ["SENSORGATE_BUCKET"])


def assignment(key: str) -> Assignment:
    content = bucket().get(key)
    if content is None:
        raise EngineError(f"the plan {key} is missing")
    return unpack(content, Assignment)
