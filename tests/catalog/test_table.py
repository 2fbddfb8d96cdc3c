"""The table in docs/builtins.md agrees with the catalog."""

import re

from sensorgate.catalog import CATALOG
from support.kit import PROJECT

_ROW = re.compile(r"^\| `([\w-]+)` \| (.+) \| (yes|) \| \[.+\]\((.+)\) \|$", re.MULTILINE)


def test_each_built_in_has_its_row_and_its_page_names_it():
    rows = _ROW.findall((PROJECT / "docs/builtins.md").read_text())
    listed = sorted((use, summary, bool(fixes)) for use, summary, fixes, _ in rows)
    assert listed == [(use, builtin.summary, builtin.fix is not None) for use, builtin in CATALOG.items()]
    assert [use for use, _, _, page in rows if use not in (PROJECT / "docs" / page).read_text()] == []
