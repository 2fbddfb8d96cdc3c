"""Helpers for the built-ins of any language."""
