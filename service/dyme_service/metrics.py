"""What one process reports to Prometheus."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
SIZES = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    """One process's Prometheus registry, and every metric in it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        gauge = partial(Gauge, namespace="dyme", registry=self.registry)
        counter = partial(Counter, namespace="dyme", registry=self.registry)
        seconds = partial(Histogram, namespace="dyme", registry=self.registry, buckets=SECONDS)
        sizes = partial(seconds, buckets=SIZES)

        # Metrics of the whole fleet, read from the database at each scrape.
        self.queue_depth = gauge("queue_depth", "Jobs waiting for a worker.")
        self.queue_age = gauge("queue_age_seconds", "The wait of the oldest queued job.")
        self.running = gauge("jobs_running", "Jobs that workers hold.")
        self.workers = gauge("workers", "Generating workers that are taking jobs.")
        self.concepts = gauge("concepts", "Listed concepts.", ["state"])
        self.policy_version = gauge("policy_version", "The policy in force.")

        # Metrics of this process.
        self.held = gauge("jobs_held", "Jobs that this worker holds.")
        self.descriptions_unmatched = gauge(
            "descriptions_unmatched",
            "1 while descriptions are in force and the embedder is absent.",
        )
        self.requests = seconds("request_seconds", "Time to answer.", ["method", "route", "status"])
        self.jobs = seconds("job_seconds", "Time that a worker spent on a job.", ["outcome"])
        self.queue_wait = seconds("queue_wait_seconds", "Time spent queued.")
        self.batch_size = sizes("batch_size", "Denoiser rows in a step.")
        self.subset_size = sizes("subset_size", "Concepts in an image's subset.")
        self.upload_to_erased = seconds(
            "upload_to_erased_seconds", "From a concept's upload to its first adapter."
        )
        self.guard_hits = counter("guard_hits", "Images that the guard caught.", ["outcome"])
        self.checks = counter("checks", "Checks that this process answered.", ["verdict"])
        self.inspections = counter(
            "inspections", "Stored or sent pictures that this worker looked at.", ["outcome"]
        )
        self.redraws = counter("redraws", "Images drawn again for a takedown that landed.")
        self.adapters_lost = counter("adapters_lost", "Adapters found lost or corrupt.")
        self.lost = counter("jobs_lost", "Jobs taken back from a silent or failed worker.")
