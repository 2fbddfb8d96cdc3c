"""The dashboard and the report, in a real Chromium. This is a package so that its tests can share one."""
