"""The gate's answers to a real project's history. `python3 dev.py replay --help` says how to ask."""
