"""What the shuffler tells Prometheus. No label comes from a request."""

from hushtally.aggregator.service.monitoring import ServiceMonitor


class ShufflerMonitor(ServiceMonitor):
    def __init__(self) -> None:
        super().__init__()
        self.accepted = self.counter("reports_accepted", "Reports made durable in the spool.")
        self.duplicates = self.counter("requests_duplicate", "Retries of reports already taken.")
        self.forwarded = self.counter("reports_forwarded", "Reports that the collector has taken.")
        self.dropped = self.counter("reports_dropped", "Reports that will never be forwarded.")
        self.relayed = self.counter("requests_relayed", "Requests of metrics with no crowd.")
        self.forward_failures = self.counter("forward_failures", "Attempts to forward that failed.")
        self.held = self.gauge("reports_held", "Reports that wait for a crowd or the collector.")
        self.last_release = self.gauge(
            "last_release_timestamp_seconds", "When batches were last formed."
        )
