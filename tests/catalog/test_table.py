"""The table in docs/builtins.md agrees with the catalog."""

import re

from sensorgate.catalog import CATALOG
from support.kit import PROJECT

_ROW = re.compile(r"^\| \[.+?\]\((.+?)\) \| (.+) \|$", re.MULTILINE)
_ENTRY = re.compile(r"`([\w-]+)`( †)?")


def test_each_built_in_is_listed_and_its_page_names_it():
    rows = _ROW.findall((PROJECT / "docs/builtins.md").read_text())
    listed = sorted((use, bool(fixes), page) for page, cell in rows for use, fixes in _ENTRY.findall(cell))
    assert [entry[:2] for entry in listed] == [(use, builtin.fix is not None) for use, builtin in CATALOG.items()]
    assert [use for use, _, page in listed if use not in (PROJECT / "docs" / page).read_text()] == []
