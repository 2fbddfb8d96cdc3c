"""Text, paths, globs and serialization. Nothing here knows what a sensor is, or does any I/O."""
