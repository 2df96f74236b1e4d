"""Objects that live in a child process, and outlast its crashes."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from regraft.errors import RuntimeRefusal
from regraft.isolation.messages import Request
from regraft.isolation.process import Process

_KEYS = itertools.count()


class Host:
    """Has one module imported in a child process, which starts on first use and again after a breakdown.

    Every call raises RuntimeRefusal if the module raises that, or if the process crashes or takes over `seconds`.
    """

    def __init__(self, module: Path) -> None:
        self._module = module
        self._lines: dict[int, _Line] = {}  # by process id: a forked process needs a child of its own

    def start(self) -> None:
        """Begin to import the module. If that fails, the first call says so."""
        with contextlib.suppress(RuntimeRefusal), self.line() as line:
            line.running()

    def stop(self) -> None:
        """End the child, and with it its hold on any file."""
        with self.line() as line:
            line.end()

    def call(self, function: str, *arguments: Any, seconds: float | None = None) -> Any:
        """Call a function of the module."""
        with self.line() as line:
            line.await_creation()
            return line.ask(Request("call", None, function, arguments), seconds)

    @contextlib.contextmanager
    def line(self) -> Iterator[_Line]:
        """The connection to the child, for one thread at a time."""
        line = self._lines.get(os.getpid()) or self._lines.setdefault(os.getpid(), _Line(self._module))
        with line.lock:
            line.notice_idle_end()
            yield line


class Remote:
    """An instance of a class of the host's module. The child starts to make it at once, and `wait` waits for that.

    After a breakdown it is made again. One that `remembers` earlier calls then refuses to go on, until `forget`.
    """

    def __init__(self, host: Host, name: str, *arguments: Any, seconds: float | None, remembers: bool = False) -> None:
        self._host, self._seconds, self._remembers = host, seconds, remembers
        self._request = Request("create", next(_KEYS), name, arguments)
        self._creation: _Creation | None = None
        self._has_history = False
        with contextlib.suppress(RuntimeRefusal), host.line() as line:  # `wait` tries again, and reports it
            line.await_creation()
            self._begin(line)

    def wait(self) -> None:
        self.call(None)

    def forget(self) -> None:
        """Say that what it remembers is no longer needed."""
        self._has_history = False

    def call(self, method: str | None, *arguments: Any) -> Any:
        with self._host.line() as line:
            line.await_creation()
            if self._has_history and (self._creation is None or self._creation.process is not line.running()):
                raise RuntimeRefusal("its state was lost when its process broke down", "crash")
            try:
                return self._call(line, method, arguments)
            except RuntimeRefusal as refusal:
                if refusal.kind != "crash" or self._has_history or line.served == 1:
                    raise
            # Another model may have damaged the memory of that process, so this one gets a process of its own.
            return self._call(line, method, arguments)

    def _call(self, line: _Line, method: str | None, arguments: tuple[Any, ...]) -> Any:
        creation = self._creation
        if creation is None or (creation.refusal is None and creation.process is not line.running()):
            creation = self._begin(line)
            line.await_creation()
        if creation.refusal is not None:
            self._creation = None
            raise RuntimeRefusal(str(creation.refusal), creation.refusal.kind, creation.refusal.op)
        if method is None:
            return None
        result = line.ask(Request("call", self._request.key, method, arguments), self._seconds)
        self._has_history = self._remembers
        return result

    def _begin(self, line: _Line) -> _Creation:
        self._creation = line.begin_creation(self._request, self._seconds)
        weakref.finalize(self, line.drop, self._request.key, os.getpid()).atexit = False
        return self._creation


class _Creation:
    """A request to make an object, and what became of it."""

    def __init__(self, process: Process, seconds: float | None) -> None:
        self.process, self.seconds = process, seconds
        self.refusal: RuntimeRefusal | None = None


class _Line:
    """The current child of one host. At most one answer is outstanding, and it is that to a creation."""

    process: Process

    def __init__(self, module: Path) -> None:
        self.lock = threading.Lock()
        self.served = 0  # the objects that the current child was asked to make
        self._module, self._is_started = module, False
        self._pending: _Creation | None = None
        self._dropped: collections.deque[int | None] = collections.deque()

    def notice_idle_end(self) -> None:
        """A child that was killed between two requests is not to count as a crash of the second."""
        if self._is_started and self._pending is None:
            self.process.notice_end()

    def end(self) -> None:
        if self._is_started:
            self.process.end()

    def running(self) -> Process:
        if not self._is_started or self.process.has_ended:
            self.process = Process(self._module)
            self._is_started, self.served = True, 0
        return self.process

    def ask(self, request: Request, seconds: float | None) -> Any:
        self._send(request, seconds)
        return self.process.receive(seconds)

    def begin_creation(self, request: Request, seconds: float | None) -> _Creation:
        self._send(request, seconds)
        self.served += 1
        self._pending = _Creation(self.process, seconds)
        return self._pending

    def await_creation(self) -> None:
        creation, self._pending = self._pending, None
        if creation is not None and not creation.process.has_ended:
            try:
                creation.process.receive(creation.seconds)
            except RuntimeRefusal as refusal:
                creation.refusal = refusal.with_traceback(None)

    def drop(self, key: int | None, owner: int) -> None:
        """The collector calls this at any moment, so it must not wait for the lock."""
        self._dropped.append(key)
        if os.getpid() == owner and self.lock.acquire(blocking=False):
            try:
                with contextlib.suppress(RuntimeRefusal):
                    self._send_drops()
            finally:
                self.lock.release()

    def _send(self, request: Request, seconds: float | None) -> None:
        self.running()
        self._send_drops()
        self.process.send(request, seconds)

    def _send_drops(self) -> None:
        while self._dropped and not self.process.has_ended:
            self.process.send(Request("drop", self._dropped.popleft()))
