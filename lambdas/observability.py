"""The log and the metrics that every handler shares. Neither is ever given an event, which may hold a signed URL."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from logging import StreamHandler

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

SERVICE = "sensorgate"
NAMESPACE = "Sensorgate"

output = StreamHandler()
"""Lambda sends stderr, like stdout, to CloudWatch, which reads metrics from the same lines as logs."""

logger = Logger(service=SERVICE, logger_handler=output)


@contextmanager
def traced(
    context: LambdaContext, repository: str | None, execution: str, stage: str, sensor: str | None = None
) -> Iterator[None]:
    """Every line that is logged inside, a failure's included, names what it is about."""
    logger.thread_safe_append_keys(
        request_id=context.aws_request_id, repository=repository, execution=execution, stage=stage, sensor=sensor
    )
    try:
        yield
    except Exception:
        logger.exception("failed")
        raise
    finally:
        logger.thread_safe_clear_keys()


def measure(dimensions: Mapping[str, str], **values: float) -> None:
    """Publish one set of metrics. A name that ends in `Ms` is a duration, and any other is a count."""
    metrics = EphemeralMetrics(namespace=NAMESPACE, service=os.environ.get("POWERTOOLS_SERVICE_NAME", SERVICE))
    for name, word in dimensions.items():
        metrics.add_dimension(name, word)
    for name, value in values.items():
        metrics.add_metric(name, MetricUnit.Milliseconds if name.endswith("Ms") else MetricUnit.Count, value)
    output.stream.write(json.dumps(metrics.serialize_metric_set(), separators=(",", ":")) + "\n")
    output.flush()
