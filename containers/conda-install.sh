#!/bin/sh
# conda-install PREFIX PACKAGE…: for the Containerfile. It leaves no downloads in the layer.
set -eu
prefix=$1
shift
micromamba create --yes --quiet --root-prefix /tmp/mamba --prefix "$prefix" \
    --override-channels --channel conda-forge "$@"
rm -rf /tmp/mamba
