# Add to compose.yaml to put the workers on GPUs. Each loads its own copy of the model, so
# TRAIN_GPU has no default: the two share a card only if they are told to.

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
          devices:
            - driver: nvidia
              capabilities: [gpu]
              device_ids:
                - ${TRAIN_GPU:?Set it to a second GPU, such as 1. To share GPU 0 with the generating
                  worker, which takes room for two copies of the model, set it to 0}
