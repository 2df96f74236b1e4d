"""One child process, from its start to its end."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from regraft.errors import BREAKDOWNS, RuntimeRefusal
from regraft.isolation.messages import Refused, Request

_SERVER = Path(__file__).with_name("server.py")
_BROKEN_PIPE = (OSError, EOFError, pickle.UnpicklingError)
_SECONDS_TO_END = 5
_PIPE_BYTES = 1 << 20


class Process:
    """`send` and `receive` raise RuntimeRefusal. Once `has_ended`, the object is of no further use."""

    def __init__(self, module: Path) -> None:
        self.has_ended = False
        self._is_overdue = False
        if getattr(sys, "frozen", False) or not sys.executable:
            raise RuntimeRefusal("this program has no Python interpreter to start", "missing")
        command, pipe = [sys.executable, "-P", str(_SERVER), str(module)], subprocess.PIPE
        try:
            self._child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_environment()
            )
        except OSError as error:
            raise RuntimeRefusal(f"no process can be started for it: {error}", "missing") from error
        _widen(self._child.stdin, self._child.stdout)
        self._stop = weakref.finalize(self, _stop, self._child, os.getpid())

    def send(self, request: Request, seconds: float | None = None) -> None:
        assert self._child.stdin is not None
        with self._exchange(seconds):
            pickle.dump(request, self._child.stdin, protocol=5)
            self._child.stdin.flush()

    def receive(self, seconds: float | None) -> Any:
        """The answer to the last request, if it comes within that time."""
        assert self._child.stdout is not None
        with self._exchange(seconds):
            answer = pickle.load(self._child.stdout)
        if not isinstance(answer, Refused):
            return answer
        if answer.kind in BREAKDOWNS or answer.kind == "missing":
            self.end()
        # Kept in a variable, the error would form a cycle with this frame, and keep the callers' sessions alive.
        raise RuntimeRefusal(*answer)

    def notice_end(self) -> None:
        """Find out whether the child has died since its last answer."""
        if not self.has_ended and self._child.poll() is not None:
            self.end()

    def end(self) -> None:
        self.has_ended = True
        self._stop()

    @contextlib.contextmanager
    def _exchange(self, seconds: float | None) -> Iterator[None]:
        timer = None if seconds is None else threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._give_up)
        try:
            if timer is not None:
                timer.start()
            yield
        except _BROKEN_PIPE:
            try:
                raise self._cause_of_end(seconds) from None
            finally:
                self.end()
        except BaseException:
            self.end()  # half a message is in the pipe, or an answer that would be taken for the next one
            raise
        finally:
            if timer is not None and timer.is_alive():
                timer.cancel()
                timer.join()

    def _give_up(self) -> None:
        self._is_overdue = self.has_ended = True
        self._child.kill()

    def _cause_of_end(self, seconds: float | None) -> RuntimeRefusal:
        if self._is_overdue:
            return RuntimeRefusal(f"it did not end within {seconds:.3g} seconds", "timeout")
        try:
            status = self._child.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            return RuntimeRefusal("its process stopped answering", "crash")
        if status >= 0:
            return RuntimeRefusal(f"its process crashed with status {status}", "crash")
        names = {item.value: item.name for item in signal.Signals}
        return RuntimeRefusal(f"its process crashed with signal {-status} ({names.get(-status, 'unnamed')})", "crash")


def _widen(*pipes: IO[bytes] | None) -> None:
    """Large tensors pass faster through a wide pipe. Only Linux has those, and it may refuse them."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl

        for pipe in filter(None, pipes):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _environment() -> dict[str, str]:
    """The child finds the packages that this process finds, and starts no pool of threads for NumPy."""
    package_root = str(Path(__file__).parents[2])
    folders = [str(Path(folder).absolute()) for folder in sys.path if folder]
    return {**os.environ, "PYTHONPATH": os.pathsep.join([*folders, package_root]), "OPENBLAS_NUM_THREADS": "1"}


def _stop(child: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # a forked process must leave it to its parent
        with contextlib.suppress(OSError), child:
            child.kill()
