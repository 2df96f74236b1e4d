"""The generated tests of many steps, in several processes."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent import futures
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal

import attrs

from regraft.errors import RegraftError
from regraft.pipeline.passes import Pass
from regraft.pipeline.registry import Registry
from regraft.rewrite.rules import Rewriter
from regraft.testing.checks import failure_text, steps_of
from regraft.testing.search import examine

_worker_steps: list[tuple[Pass, Rewriter]] = []  # in a worker: the steps, once it has found them


@attrs.frozen
class Finding:
    """An outcome as text, which can be handed from one process to another."""

    name: str
    verdict: Literal["passed", "failed", "skipped"]
    lines: Sequence[str]  # how much was tested, or what went wrong
    notes: Sequence[str]


@attrs.frozen
class Batch:
    """Rules cannot be sent to another process, so each worker finds them anew from the names and files."""

    names: Sequence[str]
    plugins: Sequence[Path]
    cases: int
    seed: int
    folder: Path

    def steps(self, registry: Registry) -> list[tuple[Pass, Rewriter]]:
        return steps_of(self.names or registry.passes.values(), registry)

    def finding(self, item: Pass, step: Rewriter) -> Finding:
        outcome = examine(item, step, self.cases, self.seed)
        notes = [*outcome.notes, *outcome.warnings]
        if outcome.failed:
            return Finding(outcome.name, "failed", [failure_text(outcome, self.folder)], notes)
        if outcome.skipped:
            return Finding(outcome.name, "skipped", [], notes)
        return Finding(outcome.name, "passed", outcome.extent(), notes)

    def findings(
        self, steps: Sequence[tuple[Pass, Rewriter]], jobs: int, on_progress: Callable[[int], None]
    ) -> Generator[Finding]:
        """In the order of the steps. `on_progress` is told how many are done. Closing it ends the workers."""
        if min(jobs, len(steps)) == 1:
            for done, pair in enumerate(steps):
                on_progress(done)
                yield self.finding(*pair)
            return
        others = set(multiprocessing.active_children())
        context = multiprocessing.get_context("spawn")
        pool = futures.ProcessPoolExecutor(min(jobs, len(steps)), context, _start_worker, (gc.get_threshold(),))
        try:
            with _deaf_to_interrupts():
                tasks = [pool.submit(_work, self, number) for number in range(len(steps))]
            _give_each_a_core(set(multiprocessing.active_children()) - others)
            for task, (item, step) in zip(tasks, steps, strict=True):
                while not task.done():
                    on_progress(sum(other.done() for other in tasks))
                    futures.wait([task], timeout=1)
                if isinstance(task.exception(), futures.BrokenExecutor):
                    raise RegraftError(
                        f"a worker ended before {item.name}/{step.name} was tested; --jobs 1 shows which rule does that"
                    )
                yield task.result()
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # the process of its runtime ends with it
            pool.shutdown()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _give_each_a_core(workers: Collection[BaseProcess]) -> None:
    """A worker and its runtime's process take turns all the time. If each turn may wake another core, cores idle.

    With fewer workers than cores they stay free to move, as other programs may be using some.
    """
    if hasattr(os, "sched_setaffinity") and len(workers) == usable_cores():
        for worker, core in zip(workers, os.sched_getaffinity(0), strict=True):
            assert worker.pid is not None
            with contextlib.suppress(OSError):  # it may have ended
                os.sched_setaffinity(worker.pid, {core})


@contextlib.contextmanager
def _deaf_to_interrupts() -> Generator[None]:
    """Workers that start in here inherit that, so Ctrl-C finds none of them in the middle of its imports."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError):  # off the main thread
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _start_worker(gc_threshold: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends this process
    gc.set_threshold(*gc_threshold)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(batch: Batch, number: int) -> Finding:
    if not _worker_steps:
        _worker_steps.extend(batch.steps(Registry(batch.plugins)))
    return batch.finding(*_worker_steps[number])
