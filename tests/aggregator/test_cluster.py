"""Tallies on a real Dask cluster of two processes, on loopback."""

import os
import signal
import socket

import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from hushtally.aggregator import load_metrics, tally
from support.commands import hushtally
from support.job import Job, kinds

pytestmark = pytest.mark.slow

CONNECT = "distributed.comm.timeouts.connect"
NO_WORKERS = "distributed.scheduler.no-workers-timeout"


def local_cluster(workers, folder):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder,
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(2, tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture
def job(tmp_path):
    """One file of 24 row groups, which is split, and two small ones."""
    job = Job(tmp_path)
    large = job.add(48_000, metric="homepage", os="ios")
    table = pq.ParquetFile(large).read()
    padding = np.random.default_rng(0).bytes(256 * len(table))  # Only large files are split.
    notes = pa.Array.from_buffers(pa.binary(256), len(table), [None, pa.py_buffer(padding)])
    pq.write_table(table.append_column("notes", notes), large, row_group_size=2000)
    for _ in range(2):
        job.add(metric="homepage", os="android")
    return job


def test_commands_give_what_threads_give(cluster, job, tmp_path):
    metric = [job.store, "--metrics", job.metrics_file, "--metric", "homepage", "--by", "os"]
    remote = ["--cluster", cluster.scheduler_address]
    assert hushtally("decode", *metric, *remote).stdout == hushtally("decode", *metric).stdout
    hushtally("tally", *metric, *remote, "--out", tmp_path / "remote.parquet")
    hushtally("tally", *metric, "--out", tmp_path / "local.parquet")
    assert (tmp_path / "remote.parquet").read_bytes() == (tmp_path / "local.parquet").read_bytes()


def test_a_damaged_file_is_named(cluster, job):
    broken = job.add(metric="homepage")
    broken.write_bytes(b"broken")
    remote = ["--cluster", cluster.scheduler_address]
    metric = ["--metrics", job.metrics_file, "--metric", "homepage"]
    assert broken.name in hushtally("decode", job.store, *metric, *remote, status=1).stderr
    assert kinds(job.run(*remote, status=1)["problems"]) == ["unreadable_file"]
    assert job.reports("homepage") == 50_000


def test_a_worker_killed_midway_changes_nothing(cluster, job, tmp_path):
    killed = str(tmp_path / "killed")

    class DieOnce(WorkerPlugin):
        """The first worker to finish two tasks dies, and takes their results with it."""

        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += (start, finish) == ("executing", "memory")
            if self.finished == 2:
                try:
                    os.mkdir(killed)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    metric = load_metrics(job.metrics_file)["homepage"]
    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(DieOnce(), name="die-once")
        remote = tally(job.store, metric, cluster=cluster.scheduler_address)
    assert os.path.exists(killed)
    assert remote == tally(job.store, metric)


def test_a_scheduler_that_does_not_answer(job):
    with socket.socket() as unanswered, dask.config.set({CONNECT: "0.2s"}):
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        refusal = hushtally(*job.arguments("--cluster", address), status=1)
    assert "No Dask scheduler" in refusal.stderr


def test_a_cluster_without_workers_gets_its_tasks_and_is_given_up(job, tmp_path):
    with local_cluster(0, tmp_path) as empty, dask.config.set({NO_WORKERS: "0s"}):
        summary = job.run("--cluster", empty.scheduler_address, status=1)
        # One that scales from zero starts workers only when it has tasks.
        assert empty.scheduler.transition_counter
    assert kinds(summary["problems"]) == ["stopped"]
    assert "no worker" in summary["problems"][0]["message"]
