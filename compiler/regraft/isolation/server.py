"""The child's program. It imports the module that it is given, and answers requests about it.

That module is imported as a lone file, so that the child does not wait for the packages around it.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import pickle
import queue
import signal
import sys
import threading
from types import ModuleType
from typing import Any, BinaryIO

from regraft.errors import RuntimeRefusal
from regraft.isolation.messages import Refused, Request


def serve(path: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the runtime prints must not end up among the answers
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends this process
    _forbid_core_dumps()
    requests: queue.SimpleQueue[Request | Refused] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(sys.stdin.buffer, requests), daemon=True).start()
    module = _imported(path)
    objects: dict[int | None, Any] = {None: module}
    while True:
        request = requests.get()
        if isinstance(request, Refused):
            answers.write(pickle.dumps(request))
            answers.flush()
            os._exit(1)  # the rest of that request is still in the pipe
        if request.verb == "drop":
            objects.pop(request.key, None)
        else:
            pickle.dump(module if isinstance(module, Refused) else _answer(request, objects), answers, protocol=5)
            answers.flush()
        del request


def _read_requests(stream: BinaryIO, requests: queue.SimpleQueue[Request | Refused]) -> None:
    """In a thread of its own, so that the end of the parent ends this process even while the runtime hangs."""
    try:
        while True:
            requests.put(pickle.load(stream))
    except (EOFError, OSError, pickle.UnpicklingError):
        os._exit(0)
    except Exception as error:
        kind = "memory" if isinstance(error, MemoryError) else "crash"
        requests.put(Refused(f"its process cannot take the data ({error!r})", kind))  # type: ignore[arg-type]
        while stream.read(1 << 20):
            pass


def _imported(path: str) -> ModuleType | Refused:
    spec = importlib.util.spec_from_file_location("regraft_runtime", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        return Refused(f"{type(error).__name__}: {error}", "missing")
    return module


def _answer(request: Request, objects: dict[int | None, Any]) -> Any:
    try:
        if request.verb == "call":
            return getattr(objects[request.key], request.name)(*request.arguments)
        objects[request.key] = getattr(objects[None], request.name)(*request.arguments)
    except RuntimeRefusal as refusal:
        return Refused(str(refusal), refusal.kind, refusal.op)
    except MemoryError:
        return Refused("there is not enough memory", "memory")
    except Exception as error:  # the errors of a runtime's binding share no base class
        return Refused(f"{type(error).__name__}: {error}", "failed")
    return None


def _forbid_core_dumps() -> None:
    """A crash is expected here, and must not leave gigabytes in the user's folder."""
    with contextlib.suppress(ImportError):  # Windows has no such module
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    serve(sys.argv[1])
