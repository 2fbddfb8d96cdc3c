"""Print an execution as one self-contained page, or as one comment."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from sensorgate.api import views
from sensorgate.basics.names import checked
from sensorgate.basics.serialization import Page, to_json
from sensorgate.cli import arguments, output
from sensorgate.model.round_key import ExecutionKey
from sensorgate.steps import query
from sensorgate.store import keys
from sensorgate.store.factory import open_store
from sensorgate.store.protocol import Store


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--execution", metavar="ID", required=True)
    arguments.add_format(parser, ("html", "markdown", "json"))


def execute(args: Namespace) -> int:
    execution_id = checked("execution", args.execution)
    with closing(open_store()) as store:
        output.write(_document(store, execution_id, args.format))
    return 0


def _document(store: Store, execution_id: str, format_: str) -> bytes:
    if format_ == "html":
        from sensorgate.render.html import report

        stories = views.stories(store, execution_id)
        return report.render(
            stories, lambda sha256: store.blob(keys.proof(ExecutionKey(None, execution_id), sha256))
        ).encode()
    latest = [query.round_report(store, rounds[-1]) for rounds in views.stages(store, execution_id)]
    if format_ == "markdown":
        from sensorgate.render import markdown

        return markdown.comment(latest).encode()
    return to_json(Page(latest[::-1])) + b"\n"
