# The machine that the cross builder runs on. wheelyard's own code is copied into each container, so this image
# outlives changes to it. Compilers and target Pythons are pinned by wheelyard, and kept in the volume at /cache.
ARG BASE=debian:12-slim

FROM ${BASE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git make pkgconf python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

# pip's settings may hold a password, so they are known only to a stage that the image does not keep.
FROM system AS packages
ARG PIP_CERT PIP_DEFAULT_TIMEOUT PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_INDEX_URL PIP_NO_INDEX PIP_PROXY PIP_RETRIES PIP_TRUSTED_HOST
# wheelyard's dependencies, with spaces between them.
ARG REQUIREMENTS
COPY Dockerfile ca-bundle.cr[t] /tmp/host/
RUN python3 -m venv /opt/wheelyard/venv \
    && /opt/wheelyard/venv/bin/pip install --no-cache-dir --no-input --disable-pip-version-check ${REQUIREMENTS}

FROM system
COPY --from=packages /opt/wheelyard /opt/wheelyard
ENV LANG=C.UTF-8 WHEELYARD_CACHE_DIR=/cache
