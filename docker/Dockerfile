# From the repository's root: docker build -f docker/Dockerfile --target api|worker .

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/dyme/bin:$PATH

FROM base AS build
WORKDIR /src
RUN python -m venv /opt/dyme
# The libraries come before the source, so that a change to dyme does not fetch them again.
COPY pyproject.toml constraints.txt ./
COPY docker/requirements.py docker/

# docker/check runs this stage's RUN lines, so each stays on one line.
FROM build AS api-build
RUN python docker/requirements.py api > requirements.txt && pip install --no-cache-dir -c constraints.txt -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .

FROM build AS worker-build
RUN python docker/requirements.py worker > requirements.txt && pip install --no-cache-dir -c constraints.txt -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .

FROM base AS runtime
RUN useradd --uid 10001 --create-home --home-dir /data dyme
WORKDIR /data
ENV DYME_DATA=/data DYME_HOST=0.0.0.0 DYME_PORT=8000 HF_HOME=/data/huggingface
EXPOSE 8000
HEALTHCHECK --start-period=2m --timeout=10s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.environ['DYME_PORT'])"]

# torch's wheels carry the CUDA libraries. The host gives only the driver.
FROM runtime AS worker
# g++ is for --compile. tini lets SIGTERM stop a worker that has not yet set its own handler.
# Debian drops a package's old versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends g++ tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=worker-build /opt/dyme /opt/dyme
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001
ENTRYPOINT ["tini", "--", "dyme"]
CMD ["worker"]

FROM runtime AS api
COPY --from=api-build /opt/dyme /opt/dyme
USER 10001
ENTRYPOINT ["dyme"]
CMD ["serve"]
