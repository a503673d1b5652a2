"""Prints a notice when Numba has to compile kernels, which makes a first start slow."""

import sys

from numba.core import event


class _CompilationListener(event.Listener):  # type: ignore[misc]
    is_announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.is_announced:
            self.is_announced = True
            print("Compiling the kernels. This happens once, in about a minute.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compilation() -> None:
    """Numba emits this event only on a cache miss."""
    event.register("numba:compile", _CompilationListener())
