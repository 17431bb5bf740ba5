# Needs a Secret named dyme, with DYME_ADMIN_KEY, DYME_DATABASE, DYME_REDIS and any AWS_* keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, generate.yaml, train.yaml, autoscaling.yaml]

# Put the names that you pushed the images under in newName.
images:
  - {name: dyme-api, newName: dyme-api, newTag: 0.2.0}
  - {name: dyme-worker, newName: dyme-worker, newTag: 0.2.0}

# Every process gets the same settings, and a change here rolls them all.
configMapGenerator:
  - name: dyme
    literals:
      - DYME_MODEL=CompVis/stable-diffusion-v1-4
      - DYME_STORE=s3://BUCKET/store
      - DYME_IMAGES=s3://BUCKET/images
      - DYME_DRAIN_SECONDS=60
      - AWS_REGION=us-east-1
