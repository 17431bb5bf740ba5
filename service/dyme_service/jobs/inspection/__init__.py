"""Inspections: how an API process, which has no judge, has a worker look at a picture."""
