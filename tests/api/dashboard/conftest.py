import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


@pytest.fixture(scope="package")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test if script ran, or the page broke its own policy."""
    page = browser.new_page()
    page.set_default_timeout(60_000)
    trouble = []
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and trouble.append(message.text))
    yield page
    page.close()
    assert trouble == []


@pytest.fixture(params=["dashboard", "report"])
def show_execution(request, ws, api, page):
    def show():
        if request.param == "dashboard":
            return page.goto(f"{api.url}/executions/e")
        file = ws.outside / "report.html"
        file.write_text(ws.cli("report", "--execution", "e", "--format", "html").stdout)
        page.context.set_offline(True)
        return page.goto(file.as_uri())

    return show
