# warpdiff's own tests, and its release's archive and wheel.
name: tests

on:
  push: { branches: [main], tags: ["v*"] }
  pull_request:

permissions: { contents: read }

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - { uses: actions/checkout@v6, with: { persist-credentials: false } }
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none, generate-run-shell: false, post-cleanup: none }
      - run: .ci/run

  containers:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - { uses: actions/checkout@v6, with: { persist-credentials: false } }
      - run: ci/test-containers.sh

  slurm:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - { uses: actions/checkout@v6, with: { persist-credentials: false } }
      - uses: ./ci/setup
      - run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client munge
          sudo ci/test-slurm.sh "$(type -P warpdiff)"

  install:
    # Both run wherever glibc is at least as new as the one that they were built with.
    runs-on: ubuntu-latest
    container: buildpack-deps:jammy
    timeout-minutes: 45
    steps:
      - { uses: actions/checkout@v6, with: { persist-credentials: false } }
      - uses: dtolnay/rust-toolchain@stable
      - run: |
          # The image has a stub in place of `man`.
          rm -f /usr/bin/man && dpkg-divert --quiet --remove --rename /usr/bin/man
          apt-get update -qq && apt-get install -y -qq --no-install-recommends jq man-db python3-venv
          git config --global --add safe.directory '*'
      - run: ci/test-install.sh
      - if: github.ref_type == 'tag'
        run: |
          archive=$(ci/release.sh dist)
          # The wheel takes every LICENSE-* file, and holds the same crates as the archive.
          tar -xzOf "$archive" --wildcards '*/THIRD-PARTY-LICENSES' >LICENSE-THIRD-PARTY
          python3 -m venv "$RUNNER_TEMP/maturin" && "$RUNNER_TEMP/maturin/bin/pip" install maturin==1.17.3
          "$RUNNER_TEMP/maturin/bin/maturin" build --release --strip --out dist
          cp docs/report.schema.json dist
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v6
        with: { name: archive, path: dist, if-no-files-found: error }

  release:
    if: github.ref_type == 'tag'
    needs: [tests, containers, slurm, install]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions: { contents: write }
    steps:
      - { uses: actions/download-artifact@v7, with: { name: archive, path: dist } }
      - env: { GH_TOKEN: "${{ github.token }}", GH_REPO: "${{ github.repository }}" }
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
