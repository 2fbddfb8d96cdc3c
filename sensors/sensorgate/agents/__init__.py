"""Loops with coding agents: `drive` and the stop hook."""
