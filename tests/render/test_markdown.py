"""The Markdown report."""


def test_the_last_line_sets_only_the_unchecked_names_as_code(ws):
    ws.shell("true")
    ws.change({"a.py": "", "page.html": ""})
    assert "not checked: `page.html`" in ws.cli("run", "--format", "markdown").stdout
