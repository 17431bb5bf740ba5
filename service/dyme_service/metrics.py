"""What one process reports to Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
SIZES = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    """One process's Prometheus registry, and every metric in it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        # Metrics of the whole fleet, read from the database at each scrape.
        self.queue_depth = self._gauge("queue_depth", "Jobs waiting for a worker.")
        self.queue_age = self._gauge("queue_age_seconds", "The wait of the oldest queued job.")
        self.running = self._gauge("jobs_running", "Jobs that workers hold.")
        self.workers = self._gauge("workers", "Generating workers that are taking jobs.")
        self.concepts = self._gauge("concepts", "Listed concepts.", "state")
        self.policy_version = self._gauge("policy_version", "The policy in force.")

        # Metrics of this process.
        self.held = self._gauge("jobs_held", "Jobs that this worker holds.")
        self.descriptions_unmatched = self._gauge(
            "descriptions_unmatched",
            "1 while descriptions are in force and the embedder is absent.",
        )
        self.requests = self._histogram(
            "request_seconds", "Time to answer.", SECONDS, "method", "route", "status"
        )
        self.jobs = self._histogram(
            "job_seconds", "Time that a worker spent on a job.", SECONDS, "outcome"
        )
        self.queue_wait = self._histogram("queue_wait_seconds", "Time spent queued.", SECONDS)
        self.batch_size = self._histogram("batch_size", "Denoiser rows in a step.", SIZES)
        self.subset_size = self._histogram("subset_size", "Concepts in an image's subset.", SIZES)
        self.upload_to_erased = self._histogram(
            "upload_to_erased_seconds", "From a concept's upload to its first adapter.", SECONDS
        )
        self.guard_hits = self._counter("guard_hits", "Images that the guard caught.", "outcome")
        self.checks = self._counter("checks", "Checks that this process answered.", "verdict")
        self.inspections = self._counter(
            "inspections", "Stored or sent pictures that this worker looked at.", "outcome"
        )
        self.redraws = self._counter("redraws", "Images drawn again for a takedown that landed.")
        self.adapters_lost = self._counter("adapters_lost", "Adapters found lost or corrupt.")
        self.lost = self._counter("jobs_lost", "Jobs taken back from a silent or failed worker.")

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"dyme_{name}", text, labels, registry=self.registry)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"dyme_{name}", text, labels, registry=self.registry)

    def _histogram(self, name: str, text: str, edges: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(f"dyme_{name}", text, labels, registry=self.registry, buckets=edges)
