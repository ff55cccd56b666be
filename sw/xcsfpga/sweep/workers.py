"""Where a sweep's runs go: local processes, or boards."""

import os
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from joblib import Parallel, delayed

from xcsfpga.devices import open_device
from xcsfpga.devices.base import Device
from xcsfpga.devices.cpu import Cpu
from xcsfpga.errors import InputError, XcsfpgaError
from xcsfpga.formats import Capacity
from xcsfpga.protocol import Needs
from xcsfpga.sweep.plan import Record, Study, Trial

Results = Iterator[tuple[Trial, Record]]
PARENT_POLL_SECONDS = 0.2


def run_one(study: Study, trial: Trial) -> tuple[Trial, Record]:
    try:
        return next(study.run([trial], Cpu()))
    except Exception as error:
        return trial, failure(error)


def failure(error: BaseException) -> Record:
    return Record(error=str(error) if isinstance(error, XcsfpgaError) else repr(error))


def on_processes(study: Study, trials: Sequence[Trial], jobs: int) -> Results:
    pool = Parallel(
        jobs, return_as="generator_unordered", initializer=_end_with, initargs=(os.getpid(),)
    )
    yield from pool(delayed(run_one)(study, trial) for trial in trials)


def _end_with(parent: int) -> None:
    """End this worker when its sweep ends. One that is killed cannot tell it to."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    # On Windows a process keeps its dead parent's id, and may be a launcher's child.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def on_boards(study: Study, trials: Sequence[Trial], names: Sequence[str]) -> Results:
    """Each board takes a run for each of its cores at a time. One that fails takes no more."""
    if "cpu" in names:
        raise InputError("--device cpu cannot be mixed with boards.")
    most = max(trial.job.state.needs.rules for trial in trials)
    needs = Needs(
        Capacity(study.source.inputs, most, study.source.actions),
        multi_step=study.source.graded,
        supervised=any(trial.job.state.parameters.from_labels for trial in trials),
        roulette=any(trial.job.state.parameters.roulette for trial in trials),
    )
    waiting, ended = list(reversed(trials)), queue.SimpleQueue[tuple[Trial, Record] | None]()
    lock, failures = threading.Lock(), list[Record]()

    def serve(device: Device) -> None:
        batch: list[Trial] = []
        try:
            while True:
                with lock:
                    batch = [waiting.pop() for _ in range(min(device.cores, len(waiting)))]
                if not batch:
                    return
                for result in study.run(list(batch), device):
                    batch = [trial for trial in batch if trial is not result[0]]
                    ended.put(result)
        except Exception as error:
            failures.append(failure(error))
            with lock:
                waiting.extend(batch)
        finally:
            ended.put(None)

    with ExitStack() as stack:
        devices = [stack.enter_context(open_device(name, needs)) for name in names]
        for device in devices:
            device.check_fit(needs)
        for device in devices:
            threading.Thread(target=serve, args=[device], daemon=True).start()
        for _ in devices:
            yield from iter(ended.get, None)
    yield from ((trial, failures[-1]) for trial in waiting)
