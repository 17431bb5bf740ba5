"""The audit log of policy and key changes: a tamper-evident hash chain, with search and export."""
