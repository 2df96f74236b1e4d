"""Objects in a child process, with a module that breaks down on request in the place of a runtime."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from regraft.errors import RuntimeRefusal
from regraft.isolation.host import Host, Remote

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these tests fork and send signals")

MODULE = """
import os, signal, time
from os import getpid
from regraft.errors import RuntimeRefusal

alive = set()

def count():
    return len(alive)

def hang_and_tell(pipe):
    with open(pipe, "w") as held:
        print(getpid(), file=held, flush=True)
        time.sleep(600)

class Total:
    def __init__(self, start=0):
        self.total = getattr(self, start)() if isinstance(start, str) else start
        alive.add(id(self))
    def __del__(self):
        alive.discard(id(self))
    def add(self, number):
        print("a runtime may print", flush=True)
        self.total += number
        return self.total
    def crash(self):
        os.kill(getpid(), signal.SIGSEGV)
    def abort(self):
        os.abort()
    def leave(self):
        os._exit(3)
    def hang(self):
        time.sleep(600)
    def refuse(self):
        raise RuntimeRefusal("not for this type", "no kernel", "Relu")
    def exhaust(self):
        raise MemoryError
"""
PATIENCE = 60


@pytest.fixture
def module(tmp_path):
    (tmp_path / "fragile.py").write_text(MODULE)
    return tmp_path / "fragile.py"


@pytest.fixture
def host(module):
    return Host(module)


def refusal(function, *arguments):
    with pytest.raises(RuntimeRefusal) as caught:
        function(*arguments)
    return caught.value


def kill_child(host):
    child = host.call("getpid")
    os.kill(child, signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)


@pytest.mark.parametrize(
    ("method", "kind", "words"),
    [
        ("crash", "crash", "SIGSEGV"),
        ("abort", "crash", "SIGABRT"),
        ("leave", "crash", "status 3"),
        ("exhaust", "memory", "not enough memory"),
    ],
)
def test_a_breakdown_costs_one_call(host, method, kind, words):
    first, second = (Remote(host, "Total", start, seconds=PATIENCE) for start in (10, 20))
    error = refusal(first.call, method)
    assert (error.kind, error.is_breakdown) == (kind, True)
    assert words in str(error)
    assert (first.call("add", 1), second.call("add", 1)) == (11, 21)


def test_a_hang_costs_one_call(host):
    other = Remote(host, "Total", 10, seconds=PATIENCE)
    child = host.call("getpid")
    error = refusal(Remote(host, "Total", seconds=0.5).call, "hang")
    assert (error.kind, str(error)) == ("timeout", "it did not end within 0.5 seconds")
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert other.call("add", 1) == 11


def test_a_crash_while_loading_is_told_to_the_object_that_caused_it(host):
    doomed, sound = Remote(host, "Total", "crash", seconds=PATIENCE), Remote(host, "Total", 10, seconds=PATIENCE)
    assert sound.call("add", 1) == 11
    assert "SIGSEGV" in str(refusal(doomed.wait))


def test_a_refusal_keeps_its_fields_and_the_process(host):
    total = Remote(host, "Total", seconds=PATIENCE, remembers=True)
    total.call("add", 1)
    error = refusal(total.call, "refuse")
    assert (str(error), error.kind, error.op, error.is_breakdown) == ("not for this type", "no kernel", "Relu", False)
    assert refusal(total.call, "add", "text").kind == "failed"
    assert total.call("add", 1) == 2


def test_lost_state_is_refused_until_it_is_given_up(host):
    total = Remote(host, "Total", seconds=PATIENCE, remembers=True)
    assert [total.call("add", 1) for _ in range(2)] == [1, 2]
    refusal(Remote(host, "Total", seconds=PATIENCE).call, "crash")
    for _ in range(2):
        assert "state was lost" in str(refusal(total.call, "add", 1))
    total.forget()
    assert total.call("add", 1) == 1


def test_a_process_that_was_killed_while_idle_costs_no_call(host):
    total = Remote(host, "Total", 10, seconds=PATIENCE)
    kill_child(host)
    assert total.call("add", 1) == 11
    kill_child(host)
    assert host.call("count") == 0


def test_a_module_that_cannot_be_imported_is_missing(module):
    module.write_text("import no_such_runtime")
    error = refusal(Remote(Host(module), "Total", seconds=PATIENCE).wait)
    assert error.kind == "missing"
    assert "no_such_runtime" in str(error)


def test_the_child_frees_what_the_parent_drops(host):
    totals = [Remote(host, "Total", seconds=PATIENCE) for _ in range(3)]
    assert host.call("count") == 3
    del totals[1:]
    assert host.call("count") == 1


def test_threads_get_their_own_answers_while_others_crash(host):
    def work(start):
        total = Remote(host, "Total", start, seconds=PATIENCE)
        if start == 2:
            assert refusal(total.call, "abort").kind == "crash"
        return [total.call("add", 0) for _ in range(50)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[start] * 50 for start in range(4)]


@contextlib.contextmanager
def program(module, text):
    start = f"""
import os, pathlib, sys
from regraft.errors import RuntimeRefusal
from regraft.isolation.host import Host, Remote
host = Host(pathlib.Path({str(module)!r}))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", start + text], text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_forked_process_has_a_child_of_its_own(module):
    text = """
plain, stateful = Remote(host, "Total", 10, seconds=60), Remote(host, "Total", seconds=60, remembers=True)
stateful.call("add", 1)
child = host.call("getpid")
if os.fork() == 0:
    print(plain.call("add", 1), host.call("getpid") == child)
    try:
        stateful.call("add", 1)
    except RuntimeRefusal:
        print("refused")
    sys.exit()
os.wait()
print(plain.call("add", 2), stateful.call("add", 1), host.call("getpid") == child)
"""
    with program(module, text) as process:
        assert process.communicate(timeout=PATIENCE) == ("11 False\nrefused\n12 2 True\n", "")


def test_no_child_outlives_the_program(module):
    with program(module, "print(host.call('getpid'))\nRemote(host, 'Total', 'hang', seconds=None)") as process:
        child = int(process.communicate(timeout=PATIENCE)[0])
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_hanging_child_ends_with_its_parent(module, tmp_path, name):
    """The child holds a named pipe open, so the end of that pipe shows the end of the child."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    text = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    host.call("hang_and_tell", {str(pipe)!r})
except KeyboardInterrupt:
    print(host.call("count"))
"""
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as held, program(module, text) as process:
        assert select.select([held], [], [], PATIENCE)[0]
        assert int(held.read(64)) != process.pid
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
        assert select.select([held], [], [], PATIENCE)[0]
        assert held.read(64) == b""
        assert process.communicate(timeout=PATIENCE) == ("0\n" if name == "SIGINT" else "", "")
