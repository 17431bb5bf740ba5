"""The paper's protocols and metrics, run on dyme and on the methods that it is compared with."""
