"""How long work tells its caller how far it has got."""

from collections.abc import Callable

# Is told what is being done, how much of it is done, and of how much, if that is known.
Progress = Callable[[str, int, int | None], None]
