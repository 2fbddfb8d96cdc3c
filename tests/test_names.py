"""A class's name means one thing, wherever a reader meets it."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_public_name_is_given_to_two_classes():
    homes = defaultdict(list)
    for file in [*ROOT.glob("sensors/**/*.py"), *ROOT.glob("lambdas/**/*.py")]:
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(file.relative_to(ROOT)))
    assert len(homes) > 100
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
