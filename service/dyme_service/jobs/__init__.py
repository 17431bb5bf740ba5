"""One queue, one lease and one registry of workers, for every kind of job."""
