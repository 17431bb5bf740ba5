"""The facts that show a claimant what was done about a notice. Nothing here knows of HTTP."""
