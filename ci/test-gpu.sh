#!/usr/bin/env bash
# Runs the tests that need a GPU, on any machine that has one, NVIDIA's or AMD's.
#
#   ci/test-gpu.sh              build them and run them
#   ci/test-gpu.sh --pack DIR   only build them, into DIR
#   ci/test-gpu.sh --from DIR   only run those in DIR: this takes the checkout, but no Rust
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# The suites with such tests, each as PACKAGE FOLDER TEST.
suites=("warpdiff warpdiff cli" "warpdiff-backends backends gpu")

pack() {
    local package folder test built
    mkdir -p "$1"
    for suite in "${suites[@]}"; do
        read -r package folder test <<<"$suite"
        built=$(cargo test --manifest-path "$root/Cargo.toml" --locked --no-run --package "$package" --test "$test" \
            --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
        # The test is built last, after the program if it needs that.
        strip -o "$1/$test" "$(tail -n 1 <<<"$built")"
        if [ "$package" = warpdiff ]; then strip -o "$1/warpdiff" "$(head -n 1 <<<"$built")"; fi
    done
}

run() {
    local from package folder test status=0
    from=$(cd "$1" && pwd)
    export WARPDIFF_PROGRAM=$from/warpdiff WARPDIFF_CACHE=$scratch/cache
    "$WARPDIFF_PROGRAM" doctor --backend gpu
    for suite in "${suites[@]}"; do
        read -r package folder test <<<"$suite"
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
