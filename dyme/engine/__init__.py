"""The model, per-row LoRA, composition and the step loop."""
