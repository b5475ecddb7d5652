# shellcheck shell=bash
# What the test-*.sh scripts share: $root, $scratch, and a few assertions.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
scratch=$(realpath "$(mktemp -d)")
# Processes that are ended on the way out.
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
export NO_COLOR=1
# Failures that are provoked here must not annotate the job that runs this.
unset GITHUB_ACTIONS GITHUB_STEP_SUMMARY

fail() {
    cat "$scratch/log" >&2 2>/dev/null || true
    echo "FAIL ${0##*/}: $1" >&2
    exit 1
}

ok() {
    echo "ok   ${0##*/}: $1"
}

# exits STATUS COMMAND…: what it prints is kept for `says`.
exits() {
    local status=0
    "${@:2}" >"$scratch/log" 2>&1 || status=$?
    ((status == $1)) || fail "\`${*:2}\` exited $status, not $1"
}

says() {
    grep -qF -- "$1" "$scratch/log" || fail "expected the words: $1"
}

# Waits up to a minute for a command to succeed.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for \`$*\`"
        sleep 0.1
    done
}

# enter_fixture WARPDIFF: puts the program on PATH, and enters a recorded copy of ci/fixture.
enter_fixture() {
    mkdir -p "$scratch/bin"
    ln -s "$(realpath -e "$1")" "$scratch/bin/warpdiff"
    export PATH=$scratch/bin:$PATH WARPDIFF_CACHE=$scratch/cache
    cp -r "$root/ci/fixture" "$scratch/a project"
    cd "$scratch/a project"
    exits 0 warpdiff record --backend cpu
}

# What JSON reports found, without what depends on where and when they ran.
verdicts() {
    jq -sS '[.[].results[] | {test, status, kind, cases, max_ulp, params, buffers}] | sort_by(.test)' "$@"
}
