# From the checkout's root: docker build -f jobs/Dockerfile -t tokpipe .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY tokpipe /src/tokpipe
RUN pip install --no-cache-dir /src
USER 1000
ENTRYPOINT ["tokpipe"]
