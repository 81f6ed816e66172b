"""What the package makes of its pod."""

from pathlib import Path

import pytest
from ebb import SetupError
from ebb.launcher.main import EXIT_FAILED, main
from ebb.launcher.pod import Pod
from ebb.settings import Settings
from ebb.storage import goes_with_the_pod


@pytest.fixture
def annotate(tmp_path, monkeypatch):
    monkeypatch.setenv("EBB_ANNOTATIONS_FILE", str(tmp_path / "annotations"))
    return (tmp_path / "annotations").write_text


def test_a_variable_wins_over_an_annotation(annotate, monkeypatch):
    annotate('other="x=1"\nebb.dev/batch-size="64"\nebb.dev/max-local-batch-size="8"\nebb.dev/run-id="a-1"\n')
    monkeypatch.setenv("EBB_BATCH_SIZE", "128")
    settings = Settings.read()
    assert (settings.global_batch(4), settings.max_local_batch_size, settings.run) == (128, 8, "a-1")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EBB_BATCH_SIZE", "2k"),
        ("EBB_BATCH_SIZE", "0"),
        ("EBB_MAX_BATCH_SIZE", "63"),
        ("EBB_CHECKPOINT_SECONDS", "-1"),
        ("EBB_RUN_ID", "../other"),
        ("EBB_IN_PLACE", "maybe"),
    ],
)
def test_a_bad_value_is_named(annotate, monkeypatch, name, value):
    annotate('ebb.dev/batch-size="64"\n')
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f'{name} is "{value}"; expected'):
        Settings.read()


@pytest.mark.usefixtures("annotate")
def test_several_workers_outside_a_pod_must_be_told_the_global_batch(monkeypatch):
    assert Settings.read().global_batch(4) == 4
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SetupError, match="set EBB_BATCH_SIZE"):
        Settings.read().global_batch(4)


ELASTIC = {"PET_RDZV_ENDPOINT": "a-worker-0:23456"}


@pytest.mark.parametrize(
    ("variables", "name", "expected"),
    [
        ({}, "laptop", Pod(0, None, 0, True)),
        ({"JOB_COMPLETION_INDEX": "0"}, "my-job-0", Pod(0, "my-job-0.my-job", 29400, True)),
        ({"JOB_COMPLETION_INDEX": "2"}, "a-2.peers.ns.svc", Pod(2, "a-0.peers.ns.svc", 29400, False)),
        ({"JOB_COMPLETION_INDEX": "1", "EBB_COORDINATOR": "[::1]:7"}, "a-1", Pod(1, "::1", 7, False)),
        ({"JOB_COMPLETION_INDEX": "1"}, "set-node-0-1.set.ns", Pod(1, "set-node-0-0.set.ns", 29400, False)),
        (ELASTIC, "a-worker-0", Pod(0, "a-worker-0", 23456, True)),
        (ELASTIC, "a-worker-3", Pod(3, "a-worker-0", 23456, False)),
        (ELASTIC, "a-master-0", Pod(0, "a-worker-0", 23456, False)),
        (
            {"PET_MASTER_ADDR": "a-master-0", "PET_NODE_RANK": "1"},
            "a-worker-0",
            Pod(1, "a-master-0", 29400, False),
        ),
    ],
)
def test_a_pod_finds_its_place(variables, name, expected):
    assert Pod.find(variables, name.partition(".")[0], name) == expected


def test_a_spare_pod_ends_at_once_when_training_is_done(annotate, monkeypatch, capsys):
    annotate('ebb.dev/finished="true"\n')
    # To go any further would be an error.
    monkeypatch.setattr("sys.argv", ["ebbrun", "--nproc-per-node", "many", "train.py"])
    assert main() == 0
    assert "training is done" in capsys.readouterr().err
    annotate("")
    assert main() == EXIT_FAILED


MOUNTS = """\
1 0 0:1 / / rw - overlay overlay rw
2 1 0:2 / /shared rw - nfs4 server:/export rw
3 2 8:1 /var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/a /shared/scratch rw - ext4 /dev/sda1 rw
4 1 0:3 / /memory rw shared:1 - tmpfs tmpfs rw
"""


@pytest.mark.parametrize(
    ("folder", "lost"),
    [("/shared/a", False), ("/shared-not", True), ("/shared/scratch/a", True), ("/memory", True)],
)
def test_a_folder_that_goes_with_its_pod_is_known(folder, lost):
    assert goes_with_the_pod(Path(folder), MOUNTS) == lost
