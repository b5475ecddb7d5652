#!/usr/bin/env bash
# Runs the tests that need a GPU, on any machine that has one, NVIDIA's or AMD's, and those that
# are ignored as slow. First comes `doctor --qualify`, which leaves its file in
# warpdiff-out/qualify.json.
#
#   ci/test-gpu.sh              build them and run them
#   ci/test-gpu.sh --pack DIR   only build them, into DIR
#   ci/test-gpu.sh --from DIR   only run those in DIR: this takes the checkout, but no Rust
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# The suites with such tests, each as FOLDER TEST.
suites=("warpdiff cli" "warpdiff resident")

pack() {
    local test built
    mkdir -p "$1"
    built=$(cargo test --manifest-path "$root/Cargo.toml" --locked --no-run --workspace --test cli --test resident \
        --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    strip -o "$1/warpdiff" "$(grep '/warpdiff$' <<<"$built")"
    for suite in "${suites[@]}"; do
        test=${suite#* }
        strip -o "$1/$test" "$(grep "/$test-[0-9a-f]*\$" <<<"$built")"
    done
}

run() {
    local from folder test status=0
    from=$(cd "$1" && pwd)
    export WARPDIFF_PROGRAM=$from/warpdiff WARPDIFF_CACHE=$scratch/cache
    "$WARPDIFF_PROGRAM" doctor --backend gpu
    "$WARPDIFF_PROGRAM" doctor --qualify --json "$root/warpdiff-out/qualify.json" || status=1
    for suite in "${suites[@]}"; do
        read -r folder test <<<"$suite"
        # One at a time: a test that hangs the GPU on purpose would slow the others into timeouts.
        (cd "$root/harness/$folder" && "$from/$test" --ignored --test-threads 1) || status=1
    done
    return "$status"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
case "$#:${1-}" in
    0:) pack "$scratch/tests"; run "$scratch/tests" ;;
    2:--pack) pack "$2" ;;
    2:--from) run "$2" ;;
    *) echo "usage: $0 [--pack DIR | --from DIR]" >&2; exit 2 ;;
esac
