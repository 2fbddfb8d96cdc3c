"""A small suite whose tests note which process ran them, in files whose paths start with `LOG`."""

CODE = "def double(n):\n    return 2 * n\ndef half(n):\n    return n // 2\n"
SUITE = {
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "maths.py": CODE,
    "log.py": """import os
def note(name):
    with open(f"{os.environ['LOG']}.{os.getpid()}.ran", "a") as file:
        print(name, file=file)
""",
    "test_one.py": """import os, pytest
from log import note
from maths import double
def test_a():
    note("a")
    assert double(1) == 2
def test_b():
    note("b")
@pytest.mark.parametrize("unstable", [os.urandom(4).hex(), os.urandom(4).hex()])
def test_p(unstable):
    note("p")
""",
    "test_two.py": """from log import note
from maths import double, half
def test_c():
    note("c")
    assert double(2) == 4
def test_d():
    note("d")
    assert half(4) == 2
""",
}


def ran(ws):
    """The tests of each process since the last time of asking."""
    found = []
    for file in ws.outside.glob("*.ran"):
        found.append(file.read_text().split())
        file.unlink()
    return sorted(found)


def same_row(one, other):
    def told(answer):
        detail = answer.detail | {"findings": sorted(answer.detail["findings"], key=lambda finding: finding["id"])}
        return answer.gate, answer.verdict, detail

    assert told(one) == told(other)
