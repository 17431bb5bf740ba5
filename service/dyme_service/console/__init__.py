"""The web console for compliance officers, and the HTML evidence report for claimants."""
