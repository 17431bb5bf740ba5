"""Model families on diffusers' own modules, per-row LoRA layers, and loading checkpoints."""
