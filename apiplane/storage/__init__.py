"""Where objects are kept. A store knows keys, versions and bytes, and no API semantics."""
