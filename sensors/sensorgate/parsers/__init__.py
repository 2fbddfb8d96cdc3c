"""Readers: each turns one format of tool output into model values."""
