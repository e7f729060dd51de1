"""Executors for one machine, and the worker process that keeps a crash or a hang to one task."""

import faulthandler
import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import QueueHandler
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from aqa_pipeline.base.cores import machine_cores
from aqa_pipeline.pipeline.executors.contract import Result, Task, TaskFailed, guarded, logged


class InProcess:
    """No worker at all, for debuggers and profilers. A crash or a hang is the caller's."""

    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        return ((task, logged(result)) for task in tasks for result in guarded(work, task))


@dataclass(frozen=True)
class LocalProcesses:
    workers: int | None  # None: one, or one per GPU

    def run(
        self, work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task]
    ) -> Iterator[tuple[Task, Result | TaskFailed]]:
        if not tasks:
            return
        gpus = visible_gpus()
        count = min(self.workers or len(gpus) or 1, len(tasks))
        workers = [Worker(environment) for environment in share_machine(count, gpus)]
        waiting = deque(tasks)
        results: Queue[Any] = Queue()

        def drive(worker: Worker) -> None:
            try:
                with suppress(IndexError):  # no task is left
                    while True:
                        task = waiting.popleft()
                        for result in worker.run(work, task, stall_seconds()):
                            results.put((task, logged(result)))
                worker.stop()
                results.put(None)
            except Exception as error:
                results.put(error)

        for worker in workers:
            Thread(target=drive, args=(worker,), daemon=True).start()
        try:
            for _ in workers:
                for item in iter(results.get, None):
                    if isinstance(item, Exception):
                        raise item
                    yield item
        finally:
            waiting.clear()
            for worker in workers:
                worker.stop()


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, found without loading torch."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.split(",") if gpu.strip() not in {"", "-1"}]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []


def share_machine(workers: int, gpus: Sequence[str]) -> list[dict[str, str]]:
    """Each worker's environment: its share of the cores, and its GPU."""
    if workers == 1:
        return [{}]
    threads = {"OMP_NUM_THREADS": str(max(1, machine_cores() // workers))}
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}) for index in range(workers)]


_DONE, _RESULT, _LOG, _GONE = "done", "result", "log", "gone"
_PACKAGE_LOG = logging.getLogger("aqa_pipeline")


def stall_seconds() -> float:
    """How long a task may be silent before it is taken to hang."""
    return float(os.environ.get("AQA_STALL_SECONDS", 600))


class Worker:
    """The driver's end. The process starts with the first task, and again after a crash.

    Unlike multiprocessing's, it never imports the caller's script, which so needs no `__main__` guard.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    def run(
        self, work: Callable[[Task], Iterator[Result]], task: Task, patience_seconds: float
    ) -> Iterator[Result | TaskFailed]:
        process = self._process or self._start()
        assert process.stdin
        kind = _GONE
        try:
            with suppress(BrokenPipeError):  # the listener reports a dead process
                _send(process.stdin, (work, task, _PACKAGE_LOG.getEffectiveLevel()))
            while True:
                kind, result = self._messages.get(timeout=patience_seconds)
                if kind != _RESULT:
                    break
                yield result
            if kind == _GONE:
                code = process.wait()
                cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
                yield TaskFailed(f"the worker crashed on it ({cause}). Check the file, and that memory suffices.")
        except Empty:
            yield TaskFailed(
                f"the worker hung on it for {patience_seconds:g} s. Check the file, or raise AQA_STALL_SECONDS."
            )
        finally:
            if kind != _DONE:
                self.stop()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.kill()
            process.wait()
            with suppress(BrokenPipeError):
                process.stdin.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **self._environment, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        _PACKAGE_LOG.info("Started the worker process %d", self._process.pid)
        self._messages: Queue[tuple[str, Any]] = Queue()
        Thread(target=_listen, args=(self._process.stdout, self._messages), daemon=True).start()
        return self._process


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))  # one call, so that another thread's log cannot cut into it
    pipe.flush()


def _listen(pipe: IO[bytes], messages: Queue[tuple[str, Any]]) -> None:
    try:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, message = pickle.load(pipe)
                if kind == _LOG:
                    logging.getLogger(message.name).handle(message)
                else:
                    messages.put((kind, message))
    finally:
        messages.put((_GONE, None))


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not mix with replies

    class LogToDriver(QueueHandler):
        def enqueue(self, record: logging.LogRecord) -> None:
            _send(replies, (_LOG, record))

    _PACKAGE_LOG.addHandler(LogToDriver(Queue()))
    _PACKAGE_LOG.propagate = False
    # The pipes close when the driver dies, and then there is nobody to work for.
    with suppress(EOFError, BrokenPipeError):
        while True:
            work, task, level = pickle.load(sys.stdin.buffer)
            _PACKAGE_LOG.setLevel(level)
            if level <= logging.INFO:
                faulthandler.enable()  # where a crash happened
            for result in guarded(work, task):
                _send(replies, (_RESULT, result))
            _send(replies, (_DONE, None))
    os._exit(0)
