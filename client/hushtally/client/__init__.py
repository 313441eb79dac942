"""On the device: values become noisy reports. Needs only the standard library and mmh3."""

from hushtally.client.client import Client
from hushtally.client.encoder import Encoder
from hushtally.client.ledger import PrivacySpent
from hushtally.client.problems import ClientError
from hushtally.client.prompts import ask_consent, telemetry_command
from hushtally.client.status import Status
from hushtally.client.transport import Request, Response
from hushtally.shared.errors import HushtallyError, MetricsError
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.shared.report import Report

__all__ = [
    "Client",
    "ClientError",
    "Encoder",
    "HushtallyError",
    "Metric",
    "MetricsError",
    "PrivacySpent",
    "Report",
    "Request",
    "Response",
    "Status",
    "ask_consent",
    "load_metrics",
    "telemetry_command",
]
