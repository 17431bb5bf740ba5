"""The web console and the evidence report. Pages are rendered here, and hold no rule of policy."""
