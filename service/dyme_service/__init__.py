"""The HTTP API, the policy in force, jobs, workers and the console."""
