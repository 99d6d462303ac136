"""Real servers and clients for tests and benchmarks. `tests/conftest.py` makes them fixtures."""
