"""Choosing sensors for a workspace that has no policy."""
