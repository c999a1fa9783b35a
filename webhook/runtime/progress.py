"""How long work tells its caller how far it has got."""

from collections.abc import Callable

# Is told how much is done, and of how much, if that is known.
Progress = Callable[[int, int | None], None]
