"""Runs a training script as one pod of an elastic job."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import os
import signal
import sys
import time
import uuid
from typing import Any

from ebb.channel import Stage
from ebb.errors import SetupError, say
from ebb.launcher.coordinator import Coordinator, Link, listen
from ebb.launcher.pod import Pod, gpus, planned_pods
from ebb.launcher.processes import Processes
from ebb.launcher.roster import Action, Order, Roster, Status
from ebb.settings import Settings, read_annotations, whole_number

#: A Job's podFailurePolicy can fail it on this code, which no stopped pod has.
EXIT_FAILED = 70
_EXIT_TERMINATED = 128 + signal.SIGTERM
_POLL_SECONDS = 0.1
#: A large job polls less often, so that the first pod answers no more than this.
_POLLS_A_SECOND = 100
#: For a step and a checkpoint, and for workers whose peers are gone. The kubelet has its own limit for a pod.
_STOP_SECONDS = 600
_ABORT_SECONDS = 60


class _Launcher:
    def __init__(self, command: list[str], workers: int) -> None:
        settings, pod = Settings.read(), Pod.here()
        self._command = command
        self._status = Status(uuid.uuid4().hex, pod.index, workers, pod.coordinates)
        self._host = pod.host or "127.0.0.1"
        self._processes: Processes | None = None
        self._coordinator: Coordinator | None = None
        self._pods = planned_pods()
        self._said: set[str] = set()
        # For a pod that starts when the others have ended.
        self._finished = (
            settings.folder / settings.run / "finished" if settings.folder and settings.run else None
        )
        run, everywhere = settings.run or "", pod.host is not None

        def free_port() -> int:
            with listen(0, everywhere) as listener:
                return int(listener.getsockname()[1])

        if pod.coordinates:
            self._coordinator = Coordinator(Roster(planned_pods, free_port), run, pod.port, everywhere)
            self._link = Link("127.0.0.1", self._coordinator.port, run)
        else:
            self._link = Link(self._host, pod.port, run)

    def run(self) -> int:
        signal.signal(signal.SIGTERM, self._leave)
        signal.signal(signal.SIGINT, self._leave)
        try:
            while (code := self._poll()) is None:
                time.sleep(max(_POLL_SECONDS, self._pods / _POLLS_A_SECOND))
            return code
        finally:
            self._link.close()
            if self._processes:
                self._processes.close()

    def _leave(self, *_: Any) -> None:
        self._status.leaving = True
        if self._processes:
            self._processes.stop(_STOP_SECONDS, leaving=True)

    def _poll(self) -> int | None:
        status = (
            self._processes.describe(self._status) if self._processes else dataclasses.replace(self._status)
        )
        order = self._link.ask(status)
        if order is None:
            if not status.running and self._finished and os.path.exists(self._finished):
                return 0
            self._say(f"waiting for the first pod, {self._host}")
            order = Order(Action.ABORT)
        if status.stage == Stage.RESIZABLE and status.coordinates:
            self._say("this job resizes in place")
        self._pods = len(order.sizes) or self._pods
        if order.action in (Action.FINISH, Action.FAIL):
            return self._end(order.action == Action.FINISH)
        if status.leaving:
            # Again, for workers that were being started when the signal came.
            self._leave()
            self._say("this pod is leaving")
            return None if status.running else _EXIT_TERMINATED
        if self._processes and status.running:
            if order.action in (Action.STOP, Action.ABORT):
                self._processes.stop(_STOP_SECONDS if order.action == Action.STOP else _ABORT_SECONDS)
                self._say("stopping the workers, to start again with the pods that are there")
        elif order.action == Action.RUN and order.group != status.group:
            self._start(order)
        return None

    def _start(self, order: Order) -> None:
        self._said.clear()
        if self._processes:
            self._say(f"the workers exited with {self._processes.codes()}")
            self._processes.close()
        self._say(
            f"{'joining' if order.joining else 'starting'} as pod {order.place + 1} of {len(order.sizes)}"
        )
        self._processes = Processes(self._command, order, self._host)

    def _end(self, finished: bool) -> int:
        if not finished:
            say(
                "giving up: the script is set up wrongly or keeps crashing; its error is in this or another pod's log"
            )
        if self._coordinator:
            if finished and self._finished:
                with contextlib.suppress(OSError):
                    self._finished.touch()
            self._link.close()
            self._coordinator.await_departures()
        return 0 if finished else EXIT_FAILED

    def _say(self, message: str) -> None:
        """Once for each group."""
        if message not in self._said:
            self._said.add(message)
            say(message)


def main() -> int:
    parser = argparse.ArgumentParser(prog="ebbrun", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--nproc-per-node", metavar="N", help="workers in this pod; by default one for each GPU"
    )
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module, as for python -m")
    parser.add_argument("command", metavar="SCRIPT [ARGS...]", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("the script is missing")
    if read_annotations().get("finished") == "true":
        say("training is done, and this pod was not needed")
        return 0
    try:
        given = options.nproc_per_node
        workers = whole_number("--nproc-per-node", given) if given else max(gpus(), 1)
        return _Launcher(["-m"] * options.module + options.command, workers).run()
    except SetupError as error:
        say(str(error))
        return EXIT_FAILED


if __name__ == "__main__":
    sys.exit(main())
