# The image in which cibuildwheel builds for linux-aarch64 or linux-ppc64le. BASE is a manylinux image, or Debian.
# wheelyard passes the manylinux_2_28 image that cibuildwheel pins, unless the project names another.
# Edit docker/aarch64/Dockerfile, and copy it to docker/ppc64le/: Docker follows no link out of a build's folder.
ARG BASE

# A manylinux image has compilers, CMake and its Pythons. Debian gets them here, if it lacks any.
FROM ${BASE} AS system
RUN if [ ! -d /opt/python ] && ! { command -v c++ && command -v cmake && command -v ninja \
        && command -v python3-config && python3 -c "import markupsafe, pip, yaml"; }; then \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates cmake g++ \
            git make ninja-build pkgconf python3-dev python3-markupsafe python3-pip python3-yaml \
        && rm -rf /var/lib/apt/lists/*; \
    fi

# pip's settings may hold a password, so they are known only to a stage that the image does not keep.
FROM system AS packages
ARG PIP_CERT PIP_DEFAULT_TIMEOUT PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_INDEX_URL PIP_NO_INDEX PIP_PROXY PIP_RETRIES PIP_TRUSTED_HOST
COPY Dockerfile ca-bundle.cr[t] /tmp/host/
RUN if [ -d /opt/python ]; then python=/opt/python/cp311-cp311/bin/python; \
    else python=python3 more="auditwheel~=6.8.2 build patchelf virtualenv"; fi \
    && "$python" -m venv --without-pip --system-site-packages /opt/wheelyard \
    && /opt/wheelyard/bin/python -m pip install --no-cache-dir --no-input --disable-pip-version-check \
        "conan>=2.35,<3" $more

FROM system
COPY --from=packages /opt/wheelyard /opt/wheelyard
# On Debian, lay out its one Python as cibuildwheel expects. That runs its own helpers with cp39, whatever it builds.
RUN launcher() { rm -f "$1" && printf '#!/bin/sh\nexec /opt/wheelyard/bin/python -m %s "$@"\n' "$2" > "$1" && chmod +x "$1"; } \
    && mkdir -p /usr/local/bin && launcher /usr/local/bin/conan conans.conan \
    && if [ ! -d /opt/python ]; then \
        launcher /opt/wheelyard/bin/pip pip && launcher /opt/wheelyard/bin/auditwheel auditwheel \
        && mkdir /opt/python && ln -s /opt/wheelyard /opt/python/cp39-cp39 \
        && ln -s /opt/wheelyard "/opt/python/$(python3 -c 'import sys; print("cp3{0}-cp3{0}".format(sys.version_info[1]))')"; \
    fi
