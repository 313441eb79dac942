"""An app on one device, with a clock and a collector that a test controls."""

import json
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from hushtally.client import Client, Response, load_metrics
from hushtally.shared.upload import reports_in

DAY = 86_400
PATIENCE_SECONDS = 60
MONDAY_NOON = datetime(2030, 1, 7, 12, tzinfo=UTC).timestamp()

# At epsilon 20 a report names its value, but for a few times in a billion.
CLEAR_THEME = """
[metrics.theme]
kind = "category"
values = ["a", "b", "c", "d", "e"]
epsilon = 20
"""
CLEAR_CRASHED = """
[metrics.crashed]
kind = "boolean"
epsilon = 20
memoize = false
default = false
"""


def event(name, epsilon=1.0, more=""):
    return f'[metrics.{name}]\nkind = "boolean"\nepsilon = {epsilon}\nmemoize = false\n{more}\n'


@contextmanager
def memory_folder():
    """In memory where that can be had, since every step of a client waits for the disk."""
    with TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as name:
        yield Path(name)


class PatientClient(Client):
    """With deadlines that a loaded machine does not reach."""

    def flush(self, deadline=PATIENCE_SECONDS):
        return super().flush(deadline)

    def close(self, deadline=PATIENCE_SECONDS):
        super().close(deadline)


class App:
    def __init__(self, folder, toml):
        folder.mkdir(exist_ok=True)
        self.metrics_file = folder / "metrics.toml"
        self.state_dir = folder / "state"
        self.now = MONDAY_NOON
        self.requests = []
        self.answer = lambda request: Response(200)
        self.declare(toml)

    def declare(self, toml):
        self.metrics_file.write_text(toml, encoding="utf-8")
        self.metrics = load_metrics(self.metrics_file)

    def open(self, **options):
        usual = {"consent": True, "strict": True, "transport": self._post, "clock": self._clock}
        return PatientClient(self.metrics, state_dir=self.state_dir, **usual | options)

    def run(self, **values):
        """One short run of the app."""
        with self.open() as client:
            for name, value in values.items():
                client.record(name, value)

    def wait(self, days=1):
        self.now += days * DAY

    def sent(self, metric=None):
        reports = [report for request in self.requests for report in reports_in(request.body)]
        return [report for report in reports if metric in (None, report.metric)]

    def sent_values(self, metric):
        labels = self.metrics[metric].mechanism.domain.labels
        return [labels[int.from_bytes(report.bits, "little")] for report in self.sent(metric)]

    def query(self, statement):
        with closing(sqlite3.connect(self.state_dir / "state.sqlite3")) as database, database:
            return database.execute(statement).fetchall()

    def _clock(self):
        return self.now

    def _post(self, request):
        self.requests.append(request)
        return self.answer(request)


def metric_of(request):
    return json.loads(request.body)["metric"]
