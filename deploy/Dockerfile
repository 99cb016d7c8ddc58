# One image for the stream, Spark's master and workers, and the dashboard.
# From the repository's root: docker build -f deploy/Dockerfile -t localhost/ripemap .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends default-jre-headless procps libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY requirements.lock pyproject.toml README.md LICENSE /source/
COPY app /source/app
COPY atlas /source/atlas
COPY cli /source/cli
COPY common /source/common
COPY dashboard /source/dashboard
COPY producers /source/producers
COPY schemas /source/schemas
COPY simulator /source/simulator
COPY streaming /source/streaming
COPY vision /source/vision
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraints /source/requirements.lock /source

RUN useradd --create-home --uid 1000 ripemap
USER 1000
WORKDIR /home/ripemap
# A volume that is mounted here takes this owner.
RUN mkdir ripemap-broker
# So that no container needs the internet.
RUN ripemap fetch

CMD ["ripemap", "--help"]
