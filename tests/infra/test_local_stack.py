"""infra/local_stack.py, as a user runs it."""

import os
import subprocess
import sys

import pytest

from support.kit import PROJECT

LOCAL_STACK = [sys.executable, PROJECT / "infra/local_stack.py", "--"]


def test_it_exits_as_its_command_did_and_leaves_no_sensor_running(ws):
    pid = ws.outside / "pid"
    ws.shell(f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600")
    ws.write({"a.py": ""})
    script = f"""
        test -z "$AWS_PROFILE$SENSORGATE_TABLE" && test -n "$SENSORGATE_API_URL" && sensorgate submit --no-wait || exit
        until [ -e {pid} ]; do sleep 0.1; done
        exit 7
    """
    environ = os.environ | {"AWS_PROFILE": "the-users-own"}
    done = subprocess.run(
        [*LOCAL_STACK, "sh", "-c", script], cwd=ws.root, env=environ, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout.startswith("started round 1 ")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
