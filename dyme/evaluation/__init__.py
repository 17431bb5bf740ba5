"""The paper's protocols and metrics, for any method that turns a prompt into a drawing."""
