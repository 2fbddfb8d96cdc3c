"""Built-ins that check Markdown documents."""
