"""Requests to signed URLs: the runner's only way to S3. No message here repeats a URL."""

import shutil
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from sensorgate.basics.errors import EngineError

T = TypeVar("T")

_TIMEOUT_SECONDS = 20
_PAUSES = (0.1, 0.5, 2.0)


def download(url: str, file: Path) -> bool:
    """False if there is no such object."""

    def attempt() -> bool:
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, file.open("wb") as stream:
                shutil.copyfileobj(reply, stream)
                if reply.length:
                    raise ConnectionError("the download was cut short")
        except HTTPError as error:
            if error.code != 404:
                raise
            return False
        return True

    return _persisting("download from", attempt)


def upload(url: str, file: Path) -> None:
    def attempt() -> None:
        headers = {"Content-Length": str(file.stat().st_size), "Content-Type": "application/octet-stream"}
        with file.open("rb") as stream:
            urlopen(Request(url, stream, headers, method="PUT"), timeout=_TIMEOUT_SECONDS).close()

    _persisting("upload to", attempt)


def delete(url: str) -> None:
    _persisting("delete from", lambda: urlopen(Request(url, method="DELETE"), timeout=_TIMEOUT_SECONDS).close())


def _persisting(what: str, attempt: Callable[[], T]) -> T:
    pauses = iter(_PAUSES)
    while True:
        try:
            return attempt()
        except (OSError, HTTPException) as error:
            refused = isinstance(error, HTTPError) and error.code < 500
            if refused or (pause := next(pauses, None)) is None:
                raise EngineError(f"cannot {what} S3: {error}") from None
            time.sleep(pause)
