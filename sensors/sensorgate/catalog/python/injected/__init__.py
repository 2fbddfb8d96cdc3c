"""Code that runs inside a project's own Python, most of it as the package `_sensorgate`.

The gate copies it and never imports it. It must work on Python 3.8 and pytest 6,
and may import only the standard library and the tool that it serves.
"""
