import gc
import os

import pytest
from hypothesis import settings

from support.kit import Workspace

# Most commands run in this process, and the collector would walk all of moto again and again for them.
gc.set_threshold(200_000)

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# Set on import, so that module-scoped servers and their clients see them too.
for name in [name for name in os.environ if name.startswith(("GIT_", "AWS_", "SENSORGATE_"))]:
    del os.environ[name]
# The gate finds tools in an activated environment, so with one a test could not hide a tool by setting PATH.
for name in ("CI", "NO_COLOR", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "CONDA_PREFIX"):
    os.environ.pop(name, None)
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    GIT_CONFIG_GLOBAL=os.path.join(os.path.dirname(__file__), "gitconfig"),
    GIT_CONFIG_NOSYSTEM="1",
)


@pytest.fixture
def ws(tmp_path, monkeypatch):
    """An empty folder for a workspace, with a state folder of its own."""
    workspace = Workspace(tmp_path.resolve())
    monkeypatch.setenv("SENSORGATE_HOME", str(workspace.home))
    return workspace
