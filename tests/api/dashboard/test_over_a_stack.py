"""`serve` and `report` over the emulated stack, with rounds that were submitted to it."""

import signal

import pytest

from support.emulated import submit
from support.kit import FIND_BAD, finish
from tests.api.dashboard.looking import follow, name_repository, region, text

REPOSITORY = "example.com/team/shop"
PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"/>'


@pytest.mark.usefixtures("stack")
def test_serve_and_report_show_submitted_rounds_and_their_proof(ws, page):
    leave = 'printf %s "$1" | tee "$2/page.svg" > "$2/page.txt"; shift 2'
    ws.shell(f"{leave}; {FIND_BAD}", PICTURE, "{proof}", "{files}")
    ws.branch_off()
    name_repository(ws, REPOSITORY)
    ws.write({"a.py": "BAD"})
    assert submit(ws, "--execution", "x").code == 1
    ws.write({"a.py": "good"})
    assert submit(ws, "--execution", "x").code == 0

    def check():
        assert page.locator(".grid .mark").all_inner_texts() == ["FAIL", "PASS"]
        assert region(page, "Findings").locator(".pill").all_inner_texts() == ["closed"]
        follow(page, "FAIL")
        assert "a.py" in region(page, "Findings").inner_text()
        picture = page.get_by_role("img", name="page.svg")
        picture.scroll_into_view_if_needed()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 30

    # A state folder of their own shows that both commands read the stack.
    elsewhere = {"SENSORGATE_HOME": str(ws.outside / "elsewhere")}
    server = ws.spawn("serve", "--port", "0", env=elsewhere)
    try:
        page.goto(server.stdout.readline().strip())
        follow(page, REPOSITORY)
        page.locator("tbody th a").click()
        check()
        follow(page, "This sensor's health")
        assert "giving verdicts" in text(page)
        page.go_back()
        follow(page, "page.txt")
        assert page.locator("body").inner_text() == PICTURE
    finally:
        server.send_signal(signal.SIGTERM)
        finish(server)

    file = ws.outside / "report.html"
    file.write_text(ws.cli("report", "--execution", "x", env=elsewhere).stdout)
    page.context.set_offline(True)
    page.goto(file.as_uri())
    check()
