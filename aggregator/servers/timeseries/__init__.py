"""An extension that keeps numbers over time, in SQLite."""
