"""The semantics of the API, for any kind on any store behind any transport."""
