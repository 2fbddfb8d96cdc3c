"""Running a sensor's command as declared, and reading the answer in the mode that the policy names."""

from sensorgate.execution.running_job import FinishedProcess, RunningJob
from sensorgate.model.verdict import StdoutVerdict, Unreadable, Verdict, by_exit_code, by_report, by_stdout
from sensorgate.parsers import stdout_json
from sensorgate.policy.types import Mode


def check(context: RunningJob, mode: Mode) -> Verdict:
    sensor = context.sensor
    match mode:
        case Mode.EXIT_CODE:
            done = context.run(sensor.command)
            return by_exit_code(done.code, _stated(done), sensor.fail_codes)
        case Mode.STDOUT_JSON:
            done = context.run(sensor.command)
            return by_stdout(done.code, _stated(done))
        case Mode.JUNIT | Mode.SARIF:
            from sensorgate.parsers import junit, sarif

            done = context.run(sensor.command)
            written = context.read_report() if sensor.uses("{report}") else done.stdout.whole.read()
            read = junit.read if mode is Mode.JUNIT else sarif.read
            return by_report(done.code, written if isinstance(written, Unreadable) else read(written))
        case Mode.REVIEW:
            from sensorgate.execution.reviewer import run as reviewer

            return reviewer.check(context)


def _stated(done: FinishedProcess) -> StdoutVerdict | Unreadable | None:
    found = stdout_json.find(done.stdout.whole, done.stdout.last_line)
    return stdout_json.stated(found) if isinstance(found, dict) else found
