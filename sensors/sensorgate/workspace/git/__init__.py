"""Reading git repositories, and finding and pinning their bases."""
