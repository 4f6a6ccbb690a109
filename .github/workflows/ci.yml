# The jobs from `plan` on are those of src/wheelyard/ci/init/workflow.yml; a test keeps them the same.
# docs/guides/ci.md explains them.
name: CI

on: [push, pull_request]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

# The project's build sees these variables, so each has a prefix: Makefiles read names like TARGET and CUDA.
env:
  # The repository is checked out into source/, so that no output lands among the sources.
  WHEELYARD_PROJECT: "source/engine"
  # As for `wheelyard build --target`, `--python` and `--cuda`, with commas.
  # An empty WHEELYARD_PYTHONS means those of the project's config, and an empty WHEELYARD_CUDA builds no variant.
  WHEELYARD_TARGETS: "all"
  WHEELYARD_PYTHONS: ""
  WHEELYARD_CUDA: "all"
  # Unless this is empty, the wheels are built from the sdist, and that is published with them.
  WHEELYARD_SDIST: ""
  # A URL, or a path that starts with ./ in this repository.
  WHEELYARD_SOURCE: "./"
  # In a container, another user owns the checkout.
  GIT_CONFIG_COUNT: 1
  GIT_CONFIG_KEY_0: safe.directory
  GIT_CONFIG_VALUE_0: "*"

jobs:
  lint:
    name: lint
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: python -m pip install --quiet nox
      - run: nox -s lint

  tests:
    name: tests
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      # The offline tests make a network namespace.
      options: --init --cap-add SYS_ADMIN --cap-add NET_ADMIN
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - if: github.ref_type != 'tag'
        uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          path: ~/.cache/wheelyard
          key: tests-${{ hashFiles('pyproject.toml', 'recipes/**', 'src/wheelyard/toolchain/**/*.py', 'src/wheelyard/toolchain/**/*.toml') }}
          restore-keys: tests-
      - run: .ci/run tests

  apple-silicon:
    name: build on Apple Silicon
    runs-on: macos-15
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - if: github.ref_type != 'tag'
        uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          path: ~/Library/Caches/wheelyard
          key: apple-silicon-${{ hashFiles('pyproject.toml', 'recipes/**', 'src/wheelyard/toolchain/**/*.py', 'src/wheelyard/toolchain/**/*.toml') }}
          restore-keys: apple-silicon-
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: python -m pip install --quiet nox
      - run: nox -s build-macos-arm64
      # Not under a name that `collect` takes: the cross build makes a wheel of the same name.
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: native-macos-arm64
          path: wheels/*.whl*
          if-no-files-found: error

  plan:
    name: plan
    runs-on: ubuntu-24.04
    # wheelyard takes QEMU from Debian's packages.
    container: python:3.11-bookworm
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      build: ${{ steps.matrix.outputs.build }}
      hardware: ${{ steps.matrix.outputs.hardware }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: source
          submodules: recursive
          persist-credentials: false
      - name: Fetch wheelyard, once for all jobs
        working-directory: source
        run: |
          # wheelyard is not on PyPI: a bare name would install a stranger's package.
          if [[ ! "$WHEELYARD_SOURCE" =~ ^(\./|[a-z+]+://) ]]; then
            echo "::error::Set the repository variable WHEELYARD_SOURCE to wheelyard's URL, or to a path that starts with ./"
            exit 2
          fi
          python -m pip wheel --quiet --no-deps --wheel-dir ../plan "$WHEELYARD_SOURCE"
      - name: Install wheelyard
        run: python -m pip install --quiet "$(echo plan/wheelyard-*.whl)[build]"
      - name: Plan
        id: matrix
        run: |
          wheelyard plan "$WHEELYARD_PROJECT" --target "$WHEELYARD_TARGETS" \
            ${WHEELYARD_PYTHONS:+--python "$WHEELYARD_PYTHONS"} ${WHEELYARD_CUDA:+--cuda "$WHEELYARD_CUDA"} \
            ${WHEELYARD_SDIST:+--sdist} --json > plan/plan.json
          python -m wheelyard.cli.workflow matrix plan/plan.json | tee -a "$GITHUB_OUTPUT"
          # For `publish`, which checks nothing out.
          if [[ -f "$WHEELYARD_PROJECT/wheelyard-accept.txt" ]]; then
            cp "$WHEELYARD_PROJECT/wheelyard-accept.txt" plan/
          fi
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: plan
          path: plan
          if-no-files-found: error

  # Apart from `plan`, which runs none of the project's code, as `publish` installs what that job fetched.
  sdist:
    name: sdist
    needs: plan
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - if: env.WHEELYARD_SDIST
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: source
          # A version may come from the tags.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - if: env.WHEELYARD_SDIST
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: plan
          path: plan
      - name: Install wheelyard
        if: env.WHEELYARD_SDIST
        run: python -m pip install --quiet "$(echo plan/wheelyard-*.whl)[build]"
      - name: Make the sdist
        if: env.WHEELYARD_SDIST
        run: python -m wheelyard.cli.workflow sdist "$WHEELYARD_PROJECT" sdist
      - if: env.WHEELYARD_SDIST
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: wheels-sdist
          path: sdist
          if-no-files-found: error

  build:
    name: build ${{ matrix.target }}
    needs: [plan, sdist]
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      options: --init
    timeout-minutes: 300
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.build) }}
    env:
      WHEELYARD_TARGET: ${{ matrix.target }}
      WHEELYARD_PYTHON_VERSIONS: ${{ matrix.pythons }}
      WHEELYARD_VARIANTS: ${{ matrix.cuda }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: source
          # A version may come from the tags.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: plan
          path: plan
      - if: env.WHEELYARD_SDIST
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: wheels-sdist
          path: sdist
      # A release takes nothing from a cache that another run wrote.
      - if: github.ref_type != 'tag'
        uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          path: ~/.cache/wheelyard
          key: wheelyard-${{ matrix.target }}-${{ hashFiles(format('{0}/pyproject.toml', env.WHEELYARD_PROJECT), 'plan/*.whl') }}
          restore-keys: wheelyard-${{ matrix.target }}-
      - name: Install Wine
        if: startsWith(matrix.target, 'windows')
        run: apt-get update -q && apt-get install -qy --no-install-recommends wine wine64
      - name: Install wheelyard
        run: python -m pip install --quiet "$(echo plan/wheelyard-*.whl)[build]"
      - name: Build
        run: |
          sources="$WHEELYARD_PROJECT"
          if [[ -n "$WHEELYARD_SDIST" ]]; then
            sources="$(echo sdist/*.tar.gz)"
          fi
          wheelyard build "$sources" --target "$WHEELYARD_TARGET" \
            ${WHEELYARD_PYTHON_VERSIONS:+--python "$WHEELYARD_PYTHON_VERSIONS"} \
            ${WHEELYARD_VARIANTS:+--cuda "$WHEELYARD_VARIANTS"} --output wheels
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: wheels-${{ matrix.target }}
          path: wheels
          if-no-files-found: error
      - name: Export the tests
        if: matrix.kits
        run: |
          python -m wheelyard.cli.workflow kits plan/plan.json wheels --target "$WHEELYARD_TARGET" > kits.txt
          while read -r python wheel; do
            wheelyard test "wheels/$wheel" --project "$WHEELYARD_PROJECT" --python "$python" \
              --export "kits/$python" < /dev/null
          done < kits.txt
          # An artifact would lose modes and hidden files.
          tar -cf kits.tar kits
      - if: matrix.kits
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: kits-${{ matrix.target }}
          path: kits.tar
          if-no-files-found: error
      - name: Trim the cache to this job's share
        if: github.ref_type != 'tag'
        env:
          WHEELYARD_CACHE_SHARE: ${{ matrix.cache }}
        run: python -m wheelyard.cli.workflow trim "$WHEELYARD_CACHE_SHARE"

  hardware:
    name: test ${{ matrix.target }}, Python ${{ matrix.python }}, on ${{ matrix.runner }}
    needs: [plan, build]
    if: needs.plan.outputs.hardware != '[]'
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.hardware) }}
    env:
      WHEELYARD_TARGET: ${{ matrix.target }}
      WHEELYARD_PYTHON_VERSION: ${{ matrix.python }}
      WHEELYARD_RUNNER: ${{ matrix.runner }}
      WHEELYARD_KIT_IMAGE: ${{ matrix.image }}
      WHEELYARD_KIT_PYTHON: ${{ matrix.program }}
    steps:
      - if: ${{ !matrix.image }}
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.python }}
          architecture: ${{ matrix.architecture }}
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: kits-${{ matrix.target }}
      - name: Run the kit
        run: |
          tar -xf kits.tar
          mkdir results
          start=(python)
          # Not the job's `container`: on Arm, GitHub runs no actions in one that has musl.
          if [[ -n "$WHEELYARD_KIT_IMAGE" ]]; then
            start=(docker run --rm --volume "$PWD:/job" --workdir /job "$WHEELYARD_KIT_IMAGE" "$WHEELYARD_KIT_PYTHON")
          fi
          "${start[@]}" "kits/$WHEELYARD_PYTHON_VERSION/run.py" \
            --results "results/$WHEELYARD_TARGET-$WHEELYARD_PYTHON_VERSION-$WHEELYARD_RUNNER.json"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: results-${{ matrix.target }}-${{ matrix.python }}-${{ matrix.runner }}
          path: results
          if-no-files-found: error

  collect:
    name: collect
    needs: [plan, sdist, build, hardware]
    # Also when no target has a runner, and `hardware` is skipped.
    if: ${{ !cancelled() && !failure() }}
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: plan
          path: plan
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: wheels-*
          path: wheels
          merge-multiple: true
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - name: Install wheelyard
        run: python -m pip install --quiet plan/wheelyard-*.whl
      - name: Import the results
        run: |
          shopt -s nullglob
          for results in results/*.json; do
            wheelyard test --import "$results" wheels
          done
      - name: Check that the matrix is complete
        env:
          WHEELYARD_TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
        run: python -m wheelyard.cli.workflow check plan/plan.json wheels ${WHEELYARD_TAG:+--tag "$WHEELYARD_TAG"}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: release
          path: wheels
          if-no-files-found: error

  publish:
    name: publish
    needs: [lint, tests, apple-silicon, collect]
    # Spelled out, because success() is false after a skipped `hardware`.
    if: >-
      github.event_name == 'push' && github.ref_type == 'tag' && !cancelled()
      && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')
      && !contains(needs.*.result, 'skipped')
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    timeout-minutes: 60
    environment: index
    permissions:
      # For trusted publishing, and for attestations.
      id-token: write
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: plan
          path: plan
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: release
          path: wheels
      - name: Install wheelyard
        run: python -m pip install --quiet "$(echo plan/wheelyard-*.whl)[attest]"
      - name: Publish
        env:
          WHEELYARD_INDEX_URL: ${{ vars.WHEELYARD_INDEX_URL }}
          WHEELYARD_SIMPLE_URL: ${{ vars.WHEELYARD_SIMPLE_URL }}
          TWINE_USERNAME: ${{ secrets.WHEELYARD_INDEX_USERNAME }}
          TWINE_PASSWORD: ${{ secrets.WHEELYARD_INDEX_PASSWORD }}
        run: |
          # Any other text would name a folder, which is gone when the job ends.
          if [[ ! "$WHEELYARD_INDEX_URL" =~ ^https?:// ]]; then
            echo "::error::Set the repository variable WHEELYARD_INDEX_URL to the upload URL of your index."
            exit 2
          fi
          # A loss since the previous release stops here, unless the project's wheelyard-accept.txt lists it.
          touch plan/wheelyard-accept.txt
          wheelyard compare wheels --previous --accept-file plan/wheelyard-accept.txt --index "$WHEELYARD_INDEX_URL" \
            ${WHEELYARD_SIMPLE_URL:+--simple-url "$WHEELYARD_SIMPLE_URL"}
          login=()
          if [[ -z "$TWINE_PASSWORD" && "$WHEELYARD_INDEX_URL" =~ ^https://(upload|test)\.pypi\.org/ ]]; then
            login=(--trusted-publishing --attest)
          fi
          wheelyard publish wheels --index "$WHEELYARD_INDEX_URL" "${login[@]}" \
            ${WHEELYARD_SIMPLE_URL:+--simple-url "$WHEELYARD_SIMPLE_URL"}
