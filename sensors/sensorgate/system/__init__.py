"""This machine's state folder and clock."""
