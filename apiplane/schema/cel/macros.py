"""The macros that loop, such as `items.all(item, test)`."""

from enum import Enum, auto
from typing import NamedTuple


class Fold(Enum):
    """What becomes of the steps' values."""

    ALL = auto()
    ANY = auto()
    ONE = auto()
    LIST = auto()
    MAP = auto()
    ENTRIES = auto()


class Loop(NamedTuple):
    fold: Fold
    names: tuple[str, ...]
    """An item or a key; or else an index or a key, and the value."""


class Macro(NamedTuple):
    fold: Fold
    variables: int
    conditional: bool = False


MACROS = {
    (".all", 2): Macro(Fold.ALL, 1),
    (".all", 3): Macro(Fold.ALL, 2),
    (".exists", 2): Macro(Fold.ANY, 1),
    (".exists", 3): Macro(Fold.ANY, 2),
    (".exists_one", 2): Macro(Fold.ONE, 1),
    (".exists_one", 3): Macro(Fold.ONE, 2),
    (".existsOne", 3): Macro(Fold.ONE, 2),
    (".filter", 2): Macro(Fold.LIST, 1, conditional=True),
    (".map", 2): Macro(Fold.LIST, 1),
    (".map", 3): Macro(Fold.LIST, 1, conditional=True),
    (".transformList", 3): Macro(Fold.LIST, 2),
    (".transformList", 4): Macro(Fold.LIST, 2, conditional=True),
    (".transformMap", 3): Macro(Fold.MAP, 2),
    (".transformMap", 4): Macro(Fold.MAP, 2, conditional=True),
    (".transformMapEntry", 3): Macro(Fold.ENTRIES, 2),
    (".transformMapEntry", 4): Macro(Fold.ENTRIES, 2, conditional=True),
}
"""By name and number of arguments."""

LIST_COST, MAP_COST = 10, 30

LOOP_COSTS = {
    Fold.ALL: (1, 3),
    Fold.ANY: (1, 4),
    Fold.ONE: (2, 2),
    Fold.LIST: (1, 2 + LIST_COST),
    Fold.MAP: (1, 3),
    Fold.ENTRIES: (1, 2),
}
"""What kube-apiserver charges for a loop's own work: once, and for each step."""
