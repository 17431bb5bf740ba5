# Add to compose.yaml to put the workers on GPUs. They share the first unless told otherwise.

services:
  generate:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${GENERATE_GPU:-0}"], capabilities: [gpu]}]

  train:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${TRAIN_GPU:-0}"], capabilities: [gpu]}]
