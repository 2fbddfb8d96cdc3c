"""Runs a `manage.py`, or Django's own command, once measuring has begun. Django imports every model as it starts."""

import os
import runpy
import sys

from . import channel, measure

if __name__ == "__main__":
    channel.start()
    measure.start()
    del sys.argv[0]
    if sys.argv[0].endswith(".py"):
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        runpy.run_module("django", run_name="__main__", alter_sys=True)
