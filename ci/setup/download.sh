#!/usr/bin/env bash
# Puts a release's program in $RUNNER_TEMP/warpdiff. Its inputs are in the environment.
set -euo pipefail

refuse() {
    echo "::error title=warpdiff::$1"
    exit 2
}

[[ $INPUT_RELEASE =~ ^v[0-9][0-9A-Za-z.+-]*$ ]] || refuse "a release is named by its tag, such as v0.1.0"
[[ $INPUT_REPOSITORY =~ ^[0-9A-Za-z-]+/[0-9A-Za-z._-]+$ ]] ||
    refuse "give the repository that has the release, as OWNER/warpdiff"

archive=warpdiff-${INPUT_RELEASE#v}-$(uname -m)-linux.tar.gz
scratch=$(mktemp -d -p "$RUNNER_TEMP")
trap 'rm -rf "$scratch"' EXIT
for file in "$archive" "$archive.sha256"; do
    curl --fail --silent --show-error --location --retry 3 --output "$scratch/$file" \
        "$GITHUB_SERVER_URL/$INPUT_REPOSITORY/releases/download/$INPUT_RELEASE/$file" ||
        refuse "can't download $file: without the input release, the action builds warpdiff"
done
[[ $(cd "$scratch" && sha256sum "$archive") == "$(<"$scratch/$archive.sha256")" ]] ||
    refuse "$archive does not have its checksum"

mkdir -p "$RUNNER_TEMP/warpdiff"
tar -xzf "$scratch/$archive" -C "$RUNNER_TEMP/warpdiff" --strip-components 1
"$RUNNER_TEMP/warpdiff/bin/warpdiff" --version ||
    refuse "the release does not run here: without the input release, the action builds warpdiff"
