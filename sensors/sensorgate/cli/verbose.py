"""`-v`: the package's log on stderr, with secrets masked."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sensorgate.basics import text


class _MaskingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(relativeCreated)6d ms %(name)s: %(message)s")
        self._secrets = text.secret_values(os.environ)

    def format(self, record: logging.LogRecord) -> str:
        return text.mask(super().format(record), self._secrets)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Other libraries' logs stay off, since they hold signed URLs and request headers."""
    logger, handler = logging.getLogger("sensorgate"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_MaskingFormatter())
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    except Exception:
        logger.info("the command failed", exc_info=True)
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
