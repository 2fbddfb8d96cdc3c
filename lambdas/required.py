"""The organisation's policy that the stack holds. It lies in the bucket, under a prefix that no caller can write."""

from collections.abc import Iterator

from lambdas import resources
from sensorgate.basics.errors import EngineError, UsageError
from sensorgate.policy.required import Required
from sensorgate.policy.types import POLICY_FILE
from sensorgate.steps import require

PREFIX = "required/"


def fetch() -> Required | None:
    """None only if the prefix is empty: files with no policy among them are a mistake, and must not pass for none."""
    bucket = resources.bucket()
    held = [key.removeprefix(PREFIX) for key in bucket.keys(PREFIX) if not key.endswith("/")]
    if not held:
        return None

    def content(path: str) -> bytes:
        if (found := bucket.get(PREFIX + path)) is None:
            raise EngineError(f"the stack's bucket has files under {PREFIX}, but no {PREFIX}{path}")
        return found

    def beside(folder: str) -> Iterator[tuple[str, bytes]]:
        return ((path, content(path)) for path in held if path != POLICY_FILE and require.goes_with(folder, path))

    try:
        return require.read(content(POLICY_FILE), f"the stack's {PREFIX}{POLICY_FILE}", beside)
    except UsageError as error:
        # The submitter is not at fault, and the round must be stored as failed.
        raise EngineError(str(error)) from error
