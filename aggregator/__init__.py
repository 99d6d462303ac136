"""Routes API groups to extension servers."""
