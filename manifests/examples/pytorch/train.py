"""Data-parallel training that makes the same updates on any number of workers, and survives a change of size.

Run it under torchrun, as job.yaml does. To train something real, replace `make_dataset` and `make_model`, and
remove the `time.sleep` in `accumulate`.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import datetime
import math
import os
import signal
import sys
import threading
import time
import uuid
from pathlib import Path

import torch
import torch.distributed as dist
from ebb_reporter import Reporter
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

SEED = 0
CHECKPOINT_VERSION = 1
# How long a worker waits for the others. Loading and saving a checkpoint must take less.
PEER_TIMEOUT = datetime.timedelta(minutes=2)


def make_dataset() -> TensorDataset:
    """2,000 points in 4 classes that overlap."""
    generator = torch.Generator().manual_seed(SEED)
    centres = 0.5 * torch.randn(4, 16, generator=generator)
    labels = torch.randint(4, (2000,), generator=generator)
    return TensorDataset(centres[labels] + torch.randn(2000, 16, generator=generator), labels)


def make_model() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4))


def read_annotations(file: Path) -> dict[str, str]:
    """A downward API file has a line `key="value"` for each. The kubelet replaces it when they change."""
    lines = (line.partition("=") for line in file.read_text(encoding="utf-8").splitlines())
    return {key: value.strip('"') for key, _, value in lines}


def at_planned_size(annotations: dict[str, str]) -> bool:
    """False while new pods are still starting, or the file is behind a resize."""
    workers = os.environ["GROUP_WORLD_SIZE"]
    return annotations.get("ebb.dev/replicas", workers) == workers


def largest_pass(annotations: dict[str, str]) -> int:
    """The most samples to put through the model at once."""
    if at_planned_size(annotations) and "ebb.dev/local-batch-size" in annotations:
        return int(annotations["ebb.dev/local-batch-size"])
    return int(annotations["ebb.dev/max-local-batch-size"])


def shares(samples: int, batch_size: int, epoch: int) -> list[list[int]]:
    """This worker's part of each batch of an epoch. The batches depend on nothing but the epoch.

    Parts differ by one sample when the batch does not divide. Samples that fill no batch sit this epoch out.
    """
    order = torch.randperm(samples, generator=torch.Generator().manual_seed(SEED + epoch))
    batches = order[: samples - samples % batch_size].split(batch_size)
    return [batch[dist.get_rank() :: dist.get_world_size()].tolist() for batch in batches]


@dataclasses.dataclass
class Progress:
    step: int = 0
    #: The sum of the losses of this epoch's steps so far.
    loss_sum: Tensor | float = 0.0


class Checkpoint:
    """One file that every worker can read. It is always whole, whenever its writer is killed."""

    def __init__(self, folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self._file = folder / "checkpoint.pt"
        self._model = model
        self._optimizer = optimizer

    def load(self) -> Progress:
        """Rank 0 reads for all, since a network file system may show the others an older file."""
        states = [None]
        if dist.get_rank() == 0:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            for leftover in self._file.parent.glob("checkpoint.*.partial"):
                leftover.unlink(missing_ok=True)
            if self._file.exists():
                states = [torch.load(self._file, map_location="cpu", weights_only=True)]
        dist.broadcast_object_list(states, device=torch.device("cpu"))
        state = states[0]
        if state is None:
            return Progress()
        if state["version"] != CHECKPOINT_VERSION:
            sys.exit(f"{self._file} is of version {state['version']}; expected {CHECKPOINT_VERSION}")
        self._model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        return Progress(state["step"], state["loss_sum"])

    def save(self, progress: Progress) -> None:
        """Returns on every worker once the file is in place."""
        if dist.get_rank() == 0:
            state = {
                "version": CHECKPOINT_VERSION,
                "model": self._model.state_dict(),
                "optimizer": self._optimizer.state_dict(),
                "step": progress.step,
                "loss_sum": float(progress.loss_sum),
            }
            partial = self._file.with_suffix(f".{uuid.uuid4().hex}.partial")
            with partial.open("wb") as file:
                torch.save(state, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._file)
        dist.all_reduce(torch.zeros(1))


def accumulate(
    model: DistributedDataParallel,
    inputs: Tensor,
    labels: Tensor,
    batch_size: int,
    annotations: dict[str, str],
) -> Tensor:
    """Leaves the gradient of the whole batch's mean loss in the model, and returns that loss."""
    passes = math.ceil(len(inputs) / largest_pass(annotations))
    total = torch.zeros((), device=inputs.device)
    for done, (x, y) in enumerate(zip(inputs.tensor_split(passes), labels.tensor_split(passes)), start=1):
        # Workers may make different numbers of passes: each exchanges gradients only in its last.
        with contextlib.nullcontext() if done == passes else model.no_sync():
            loss = nn.functional.cross_entropy(model(x), y, reduction="sum") / batch_size
            # DistributedDataParallel averages over the workers, where a sum is wanted.
            (loss * dist.get_world_size()).backward()
        total += loss.detach()
        # Stands for the time that a real model would take.
        time.sleep(len(x) * float(annotations.get("example.com/sample-seconds", 0)))
    dist.all_reduce(total)
    return total


def on_any_worker(*conditions: bool) -> list[bool]:
    """Whether each condition holds somewhere. The tensor is on the CPU, so this waits for no GPU."""
    votes = torch.tensor(conditions, dtype=torch.int32)
    dist.all_reduce(votes)
    return [count > 0 for count in votes.tolist()]


def say(message: str) -> None:
    if dist.get_rank() == 0:
        print(message, flush=True)


def train(options: argparse.Namespace, device: torch.device) -> bool:
    """Returns whether every epoch is done. If not, a worker was told to stop, and nothing is lost."""
    annotations = read_annotations(options.annotations)
    batch_size = int(annotations["ebb.dev/batch-size"])
    epochs = int(annotations["ebb.dev/target-epochs"])
    dataset = make_dataset()
    workers = dist.get_world_size()
    if not workers <= batch_size <= len(dataset):
        sys.exit(f"ebb.dev/batch-size is {batch_size}; expected {workers} to {len(dataset)}")
    steps_per_epoch = len(dataset) // batch_size
    last_step = epochs * steps_per_epoch

    torch.manual_seed(SEED)
    model = make_model().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=options.learning_rate, momentum=0.9)
    checkpoint = Checkpoint(options.checkpoints, model, optimizer)
    progress = checkpoint.load()
    parallel = DistributedDataParallel(model)
    reporter = Reporter(dataset_size=steps_per_epoch * batch_size)
    say(f"starting at step {progress.step} with world size {workers}")

    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    next_save = time.monotonic() + options.checkpoint_seconds
    while progress.step < last_step:
        epoch, steps_done = divmod(progress.step, steps_per_epoch)
        loader = DataLoader(dataset, batch_sampler=shares(len(dataset), batch_size, epoch)[steps_done:])
        for inputs, labels in loader:
            # A function of the step alone, so the schedule has no state to save.
            for group in optimizer.param_groups:
                group["lr"] = options.learning_rate * (1 - progress.step / last_step)
            optimizer.zero_grad()
            annotations = read_annotations(options.annotations)
            loss = accumulate(parallel, inputs.to(device), labels.to(device), batch_size, annotations)
            optimizer.step()
            progress.step += 1
            progress.loss_sum += loss
            # ebb would take the speed of the old size for that of the new.
            if at_planned_size(annotations):
                reporter.step(progress.step / steps_per_epoch, loss, step=progress.step)
            if progress.step % steps_per_epoch == 0:
                say(f"epoch {epoch + 1} loss {float(progress.loss_sum) / steps_per_epoch:.6f}")
                progress.loss_sum = 0.0

            # Only the pods that leave get SIGTERM, so the workers agree on the step at which all stop.
            stopping, due = on_any_worker(terminated.is_set(), time.monotonic() >= next_save)
            if stopping or due or progress.step == last_step:
                checkpoint.save(progress)
                next_save = time.monotonic() + options.checkpoint_seconds
            if stopping:
                say(f"stopping at step {progress.step}")
                return False
    say(f"finished at step {progress.step}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=Path, default=Path("/etc/ebb/annotations"))
    parser.add_argument("--checkpoints", type=Path, default=Path("/checkpoints"))
    parser.add_argument("--checkpoint-seconds", type=float, default=300, help="the most that a crash loses")
    parser.add_argument("--learning-rate", type=float, default=0.05)
    options = parser.parse_args()

    device, backend = torch.device("cpu"), "gloo"
    if torch.cuda.is_available():
        device, backend = torch.device("cuda", int(os.environ["LOCAL_RANK"])), "cpu:gloo,cuda:nccl"
        torch.cuda.set_device(device)
    dist.init_process_group(backend, timeout=PEER_TIMEOUT)
    finished = train(options, device)
    dist.destroy_process_group()
    # After a 0, torchrun would end the pod as a success. After anything else it regroups and starts again.
    return 0 if finished else os.EX_TEMPFAIL


if __name__ == "__main__":
    sys.exit(main())
