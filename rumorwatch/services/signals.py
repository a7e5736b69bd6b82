"""Ctrl-C, SIGTERM and hang-ups: one way to stop, and none that cuts a delicate step short."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


def interrupt_on_stop_signals() -> None:
    """Make the first stop signal raise KeyboardInterrupt, and ignore any after it."""

    def interrupt(*_: object) -> None:
        ignore_stop_signals()
        raise KeyboardInterrupt

    for number in _stop_signals():
        signal.signal(number, interrupt)


def ignore_stop_signals() -> None:
    for number in _stop_signals():
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def stop_signals_deferred() -> Iterator[None]:
    """Hold back a stop signal until the block has ended."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in _stop_signals()
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
