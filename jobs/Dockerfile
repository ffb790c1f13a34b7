# From the checkout's root: docker build -f jobs/Dockerfile -t tokpipe .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY tokpipe /src/tokpipe
# This compiles the kernels for every x86-64 and aarch64 CPU, so a container needs no cache and no home.
RUN pip install --no-cache-dir /src
USER 1000
ENTRYPOINT ["tokpipe"]
