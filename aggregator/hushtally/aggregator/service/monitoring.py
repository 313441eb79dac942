"""What every service tells Prometheus. No label comes from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from hushtally.aggregator.service.refusal import Reason


class ServiceMonitor:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        refused = self.counter("requests_refused", "Uploads turned down.", "reason")
        self.refused = {reason: refused.labels(reason.value) for reason in Reason}
        self.reload_ok = self.gauge("last_reload_successful", "0 if the latest reload failed.")
        self.reload_ok.set(1)

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"hushtally_{name}", meaning, labels, registry=self.registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"hushtally_{name}", meaning, labels, registry=self.registry)
