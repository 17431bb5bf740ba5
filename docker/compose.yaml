# The whole fleet on one host. Passwords go into URLs, so make them with `openssl rand -hex 24`.

x-dyme: &dyme
  environment:
    DYME_ADMIN_KEY: ${DYME_ADMIN_KEY:?Set it to the key of the first admin}
    DYME_MODEL: ${DYME_MODEL:-demo}
    DYME_DATABASE: postgresql://dyme:${POSTGRES_PASSWORD:?Set it to a new password}@postgres/dyme
    DYME_REDIS: redis://:${REDIS_PASSWORD:?Set it to a new password}@redis:6379/0
    DYME_STORE: s3://dyme/store
    DYME_IMAGES: s3://dyme/images
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: dyme
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?Set it to a new password}
    # Passed on where they are set.
    DYME_WEIGHTS:
    DYME_JUDGE:
    DYME_PUBLIC_URL:
    HF_TOKEN:
  volumes: ["data:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 90s  # Above --drain-seconds.

services:
  api:
    <<: *dyme
    image: dyme-api
    build: {context: .., dockerfile: docker/Dockerfile, target: api}
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]

  generate:
    <<: *dyme
    build: &worker {context: .., dockerfile: docker/Dockerfile, target: worker}
    command: [worker, --role, generate]

  train:
    <<: *dyme
    build: *worker
    command: [worker, --role, train]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: dyme
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dyme]
      interval: 5s
      retries: 24
    restart: unless-stopped

  # It holds nothing that has to survive, so it saves nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    restart: unless-stopped

  # Only its S3 port asks for a key, so the others stay on the container's loopback.
  s3:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -volume.max=0 -master.volumeSizeLimitMB=1024 -master.volumePreallocate=false
    environment:
      AWS_ACCESS_KEY_ID: dyme
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD}
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 24
    restart: unless-stopped

  bucket:
    image: *seaweedfs
    network_mode: service:s3
    entrypoint: [sh, -c]
    command:
      - >-
        echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -qw dyme ||
        echo s3.bucket.create -name dyme | weed shell -master=127.0.0.1:9333
    depends_on:
      s3: {condition: service_healthy}

volumes:
  data:
  postgres:
  s3:
