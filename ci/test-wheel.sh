#!/usr/bin/env bash
# Packs a program that is built already into the wheel, installs that outside the checkout, and
# uses it with no Rust, conda or vendor's toolkit in sight.
#
#   ci/test-wheel.sh --download TOOLS        fetches Python, PyTorch and the wheels into TOOLS
#   ci/test-wheel.sh TOOLS WARPDIFF          tests, with no network
# shellcheck source=ci/testing.sh
source "$(dirname "$0")/testing.sh"

# PyPI's PyTorch is the CUDA build, of several gigabytes.
from_conda=(python=3.12 'pytorch=2.13.*=cpu_generic*' pip)
from_pypi=(maturin==1.17.3 pytest==9.2.0 jsonschema==4.26.0 ml_dtypes==0.7.0)
needed_by_the_wheel=(numpy==2.4.6 triton==3.9.0 'rocm-llvm-python==7.2.2.*')

download() {
    local pins="${from_conda[*]} ${from_pypi[*]} ${needed_by_the_wheel[*]}"
    [[ $(cat "$1/pins" 2>/dev/null) != "$pins" ]] || return 0
    rm -rf "$1"
    exits 0 "$(type -P micromamba || type -P conda)" create --yes --quiet --prefix "$1" \
        --override-channels --channel conda-forge "${from_conda[@]}"
    exits 0 "$1/bin/python" -m pip install "${from_pypi[@]}"
    exits 0 "$1/bin/python" -m pip download --dest "$1/wheels" "${needed_by_the_wheel[@]}"
    echo "$pins" >"$1/pins"
}

(($# == 2)) || fail "usage: $0 --download TOOLS, or $0 TOOLS WARPDIFF"
if [[ $1 == --download ]]; then
    download "$(realpath -m "$2")/python"
    exit
fi
base=$(realpath -e "$1/python")
program=$(realpath -e "$2")
cd "$scratch"

# maturin asks for other features than the tests' build has, and cargo would compile it all again.
# This cargo answers a build with the given program. ci/test-install.sh has the real build.
cat >cargo <<'END'
#!/bin/sh
[ "$1" = rustc ] || exec cargo "$@"
cargo metadata --locked --no-deps --format-version 1 | jq -c '.packages[] | select(.name == "warpdiff")
    | { reason: "compiler-artifact", package_id: .id, manifest_path, features: [], fresh: true,
        target: (.targets[] | select(.kind == ["bin"])), filenames: [env.PROGRAM], executable: env.PROGRAM,
        profile: { opt_level: "0", debug_assertions: true, overflow_checks: true, test: false } }'
END
chmod +x cargo
strip -o warpdiff "$program"
exits 0 env -C "$root" "CARGO=$scratch/cargo" "PROGRAM=$scratch/warpdiff" \
    "$base/bin/maturin" build --compression-level 1 --target-dir "$scratch/target" --out "$scratch/dist"
wheel=$(echo "$scratch"/dist/*.whl)

"$base/bin/python" -m venv --without-pip venv
pip_install() {
    exits 0 "$base/bin/python" -m pip --python "$scratch/venv/bin/python" install \
        --no-index --no-compile --find-links "$base/wheels" "$1"
}
# as_a_user COMMAND…: in an empty folder, with only the environment and a C++ compiler.
as_a_user() {
    env -i -C "$(mktemp -d -p "$scratch")" "HOME=$scratch" "PATH=$scratch/venv/bin:/usr/bin:/bin" \
        WARPDIFF_REQUIRE_TOOLCHAINS=1 OMP_NUM_THREADS=1 "$@"
}

pip_install "$wheel"
exits 0 as_a_user sh -c 'warpdiff init && warpdiff run'
says "run passed"
exits 1 as_a_user python -c 'import warpdiff; warpdiff.assert_close([1.0], [2.0])'
says "1 of 1 element over 4 ULP"
[[ -f $(echo venv/lib/*/site-packages/warpdiff/py.typed) ]] || fail "the package is not marked as typed"
ok "the wheel ($(($(stat -c %s "$wheel") / 1000)) kB) needs only NumPy for init, run and assert_close"

pip_install "${wheel}[triton]"
exits 0 as_a_user python "$root/examples/triton/add.py"
ok "with the extra \`triton\`, the README's example passes with no PyTorch and no ROCm"

# PyTorch and pytest come last on the path, after the wheel and what it brought.
echo "$base"/lib/python3.12/site-packages >"$(echo venv/lib/*/site-packages)/base.pth"
as_a_user python -c 'import torch, triton' || fail "the tests would skip for want of a package"
as_a_user python -m pytest -q -p no:cacheprovider "$root/harness/python/tests"
ok "the package's tests pass"
