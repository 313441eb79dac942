"""What the collector tells Prometheus. No label comes from a request."""

from collections.abc import Iterable

from hushtally.aggregator.service.monitoring import ServiceMonitor


class CollectorMonitor(ServiceMonitor):
    def __init__(self) -> None:
        super().__init__()
        self.accepted = self.counter("reports_accepted", "Reports made durable in the spool.")
        self.accepted_by_metric = self.counter(
            "metric_reports_accepted", "Reports made durable, for each declared metric.", "metric"
        )
        self.duplicates = self.counter("requests_duplicate", "Retries of uploads already stored.")
        self.stored = self.counter("reports_stored", "Reports moved from the spool to the store.")
        self.invalid_in_batches = self.counter(
            "shuffled_reports_invalid", "Reports that were left out of a shuffler's batches."
        )
        self.drain_failures = self.counter("drain_failures", "Attempts to drain that failed.")
        self.last_drain = self.gauge(
            "last_drain_timestamp_seconds", "When all that was in the spool last reached the store."
        )

    def declare(self, metrics: Iterable[str]) -> None:
        """Each starts at 0, so that an alert can see a metric that never reports."""
        for name in metrics:
            self.accepted_by_metric.labels(name)
