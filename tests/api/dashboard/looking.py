"""Using a page as a person would, and sensors that give it something to show."""

import json

PHONE = {"width": 390, "height": 760}


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def follow(within, name):
    within.get_by_role("link", name=name).first.click()
    getattr(within, "page", within).wait_for_load_state()


def text(page):
    return page.locator("main").inner_text()


def reporting(ws, name="s", **keys):
    """Declare a sensor, and give a function that sets the findings of its next runs."""
    file = ws.outside / f"{name}.json"
    ws.shell('cat "$1"', str(file), name=name, verdict="stdout-json", **keys)
    return lambda *findings: file.write_text(json.dumps({"pass": not findings, "findings": findings}))


def name_repository(ws, name):
    ws.git("config", "remote.origin.url", f"https://{name}.git")


def start(ws):
    ws.branch_off()
    ws.write({"a.py": ""})
