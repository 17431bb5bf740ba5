"""The methods that need training before they are evaluated, and the run that compares them all."""
