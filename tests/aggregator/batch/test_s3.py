import pickle
import subprocess
from urllib.parse import quote

import pytest

from hushtally.aggregator import InputError, load_metrics, tally
from hushtally.aggregator.batch.state import lock
from hushtally.aggregator.io.locations import locate, whole_file
from hushtally.aggregator.io.lock import BusyError
from support.commands import hushtally
from support.job import DAY, Job, check_prune_killed_at_each_step, kinds
from support.s3 import ACCESS_KEY, HOST, REGION, SECRET_KEY, s3_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with s3_server() as running:
        yield running


@pytest.fixture
def job(server, tmp_path):
    return Job(tmp_path, store=server.new_folder(), out=server.new_folder() + "/my results")


def with_keys(folder, server, secret=SECRET_KEY):
    keys = f"{ACCESS_KEY}:{quote(secret, safe='')}@"
    options = f"endpoint_override={HOST}:{server.port}&scheme=http&region={REGION}"
    return f"{folder.replace('//', '//' + keys)}?{options}"


@pytest.mark.usefixtures("plain_page")
def test_the_life_of_a_period(job, server, tmp_path):
    (tmp_path / "local").mkdir()
    local = Job(tmp_path / "local")
    for each in (job, local):
        each.add(metric="homepage")
        each.add()
        each.run()
    assert job.read("estimates.csv") == local.read("estimates.csv")
    assert job.run()["published"] is False

    late = locate(f"s3://{job.add(500)}")
    assert job.run()["reports_read"] == 500
    assert job.reports() == 1500
    late.remove()
    assert kinds(job.run("--recount", f"theme/{DAY}")["notices"]) == ["recounted"]
    late.filesystem.delete_dir(late.parent.path)
    assert kinds(job.run()["notices"]) == ["files_gone"]
    assert job.reports() == 1000


def test_two_runs_at_once(job):
    for day in range(10, 14):
        job.add(day=f"2025-03-{day}")
    both = [subprocess.Popen(job.command(), stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0], said
    assert "Read 4,000 reports" in said
    assert job.reports() == 4000


def test_a_lease_holds_and_a_dead_runs_lease_lapses(server, monkeypatch):
    state = locate(server.new_folder())
    with lock.locked(state, 0), pytest.raises(BusyError), lock.locked(state, 0):
        pass
    with whole_file(state / "leases" / "dead"):
        pass
    monkeypatch.setattr("hushtally.aggregator.io.lock.LEASE_SECONDS", 1)
    with lock.locked(state, 120):
        assert not (state / "leases" / "dead").info().is_file
    assert (state / "leases").files() == []


def test_a_failed_write_leaves_the_earlier_file(server):
    target = locate(server.new_folder()) / "result.csv"
    with whole_file(target) as stream:
        stream.write(b"whole")

    def fail_halfway():
        with whole_file(target) as stream:
            stream.write(b"ha")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail_halfway()
    assert [(info.base_name, info.size) for info in target.parent.children()] == [("result.csv", 5)]


def test_keys_in_an_address_work_and_are_never_shown(job, server):
    job.add()
    metric = ["--metrics", job.metrics_file, "--metric", "theme"]
    out = server.new_folder() + "/tally.parquet"
    said = hushtally("tally", job.store, *metric, "--out", with_keys(out, server)).output
    assert tally(out, load_metrics(job.metrics_file)["theme"]).reports == 1000
    said += hushtally("decode", with_keys(out + "x", server), *metric, status=1).output
    job.store = with_keys(job.store, server, "wrong-secret")
    said += hushtally(*job.arguments(), status=1).output
    assert "secret" not in said
    assert ACCESS_KEY not in said


@pytest.mark.parametrize(
    "address",
    [
        "s3://",
        "s3://secret@bucket/reports",
        "s3://key:secret@/reports",
        "s3://key:secret",
        "s3://bucket?secret_key=secret",
        "s3://bucket?scheme=secret",
        "s3://bucket?endpoint_override=http://key:secret@127.0.0.1",
        "s4://key:secret@bucket",
    ],
)
def test_a_bad_address_is_not_repeated(server, address):
    with pytest.raises(InputError) as refusal:
        locate(address)
    assert "secret" not in str(refusal.value)


@pytest.mark.usefixtures("plain_page")
def test_prune_may_be_killed(job):
    check_prune_killed_at_each_step(job, steps=[2, 5, 8, 100])


def test_a_cluster_gets_keys_only_on_request_and_retries_alike(server):
    address = with_keys(server.new_folder(), server, "the-secret")
    assert b"the-secret" in pickle.dumps(locate(f"{address}&send_keys=true"))
    sent = pickle.dumps(locate(address))
    assert b"the-secret" not in sent
    received = pickle.loads(sent)
    assert type(received.filesystem) is type(locate(address).filesystem)
    assert received.children() == []  # With the keys of its own environment.
