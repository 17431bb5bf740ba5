"""Takedown notices: their record, their upload, amendment and withdrawal, and the dry run."""
