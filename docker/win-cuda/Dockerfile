# The cross builder's image, with Wine to test Windows wheels, and NVRTC and nvFatbin to compile CUDA variants.
# wheelyard passes the tag that it gave to ../Dockerfile.
ARG BASE=wheelyard-cross

FROM ${BASE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends wine wine64 \
    && rm -rf /var/lib/apt/lists/*

# pip's settings may hold a password, so they are known only to a stage that the image does not keep.
FROM ${BASE} AS compilers
ARG PIP_CERT PIP_DEFAULT_TIMEOUT PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_INDEX_URL PIP_NO_INDEX PIP_PROXY PIP_RETRIES PIP_TRUSTED_HOST
# wheelyard's pins, as NAME==VERSION,SHA256 with spaces between them.
ARG COMPILERS
COPY Dockerfile ca-bundle.cr[t] /tmp/host/
RUN printf '%s\n' ${COMPILERS} | sed 's/,/ --hash=sha256:/' > /tmp/compilers.txt \
    && /opt/wheelyard/venv/bin/pip download --no-cache-dir --no-input --disable-pip-version-check \
        --no-deps --only-binary=:all: --require-hashes --dest /opt/wheelyard/cuda --requirement /tmp/compilers.txt

FROM system
COPY --from=compilers /opt/wheelyard/cuda /opt/wheelyard/cuda
