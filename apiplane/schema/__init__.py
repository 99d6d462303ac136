"""The structure of kinds: pruning, defaulting, validation and wire formats. No I/O."""
