"""Child processes that start, stop and fail together with their parent."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait

#: Runs until SIGTERM, and calls its argument once it is ready. Must be picklable.
ChildTarget = Callable[[Callable[[], None]], None]

#: prometheus_client reads this variable on import, so children are spawned, not forked.
METRICS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def supervise_children(
    target: ChildTarget, process_count: int, on_ready: Callable[[], None]
) -> Iterator[None]:
    """Run `target` in `process_count` child processes for the duration of the block.

    `on_ready` is called on a thread once every child is ready. SIGTERM and SIGINT end the block
    normally. If a child exits first, this process sends itself SIGTERM, and the child's error is
    raised when the block ends.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    stopping = threading.Event()
    failures: list[str] = []

    def watch_children() -> None:
        ready_count, failure = 0, "A server process exited unexpectedly, so tipcast has stopped."
        while receiver in wait([receiver, *(child.sentinel for child in children)]):
            if (message := receiver.recv()) is not None:
                failure = message
                break
            if (ready_count := ready_count + 1) == process_count:
                threading.Thread(target=on_ready, name="on-ready", daemon=True).start()
        if not stopping.is_set():
            failures.append(failure)
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tipcast-metrics-") as metrics_directory:
        arguments = (target, sender, metrics_directory, process_count)
        children = [
            context.Process(target=_run_child, args=arguments) for _ in range(process_count)
        ]
        try:
            with suppress(KeyboardInterrupt):
                for child in children:
                    child.start()
                threading.Thread(target=watch_children, name="supervisor", daemon=True).start()
                yield
        finally:
            stopping.set()
            started = [child for child in children if child.pid]
            for child in started:
                child.terminate()
            for child in started:
                child.join()
    if failures:
        raise ValueError(failures[0])


def _run_child(
    target: ChildTarget, sender: Connection, metrics_directory: str, process_count: int
) -> None:
    """Send None to the parent when `target` is ready, and its error message if it fails."""
    # Outside the terminal's process group the child gets no Ctrl-C; the parent stops it.
    os.setpgid(0, 0)
    if process_count > 1:
        os.environ[METRICS_DIRECTORY_VARIABLE] = metrics_directory
    threading.Thread(target=_exit_with_parent, args=[metrics_directory], daemon=True).start()
    try:
        target(partial(sender.send, None))
    except (ValueError, OSError) as error:
        sender.send(str(error))


def _exit_with_parent(metrics_directory: str) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(metrics_directory, ignore_errors=True)
        os._exit(1)
