#!/usr/bin/env bash
# Installs the last commit outside the checkout, with cargo, with pip and from the archive, and uses it.
#
#   ci/test-install.sh [WARPDIFF]        given a program, it tests the archive alone
# shellcheck source=ci/testing.sh
source "$(dirname "$0")/testing.sh"
program=${1:+$(realpath -e "$1")}

# With nothing of this user's but a C++ compiler.
first_use() {
    local home
    home=$(mktemp -d -p "$scratch")
    mkdir "$home/empty"
    exits 0 env -i -C "$home/empty" "HOME=$home" "PATH=$1/bin:/usr/bin:/bin" \
        sh -c 'warpdiff init && warpdiff run'
    says "run passed"
}

cd "$scratch"
if [[ -z $program ]]; then
    # A branch, since a CI checkout may be on none.
    git init -q --bare -b main repository
    git -C repository fetch -q --depth 1 "$root" HEAD:main
    exits 0 cargo install --locked --git "file://$scratch/repository" --root from-git warpdiff
    python3 -m venv from-pip
    exits 0 from-pip/bin/pip install "git+file://$scratch/repository"
    rm -rf repository
    first_use "$scratch/from-pip"
    exits 0 from-pip/bin/python -c 'import warpdiff; warpdiff.assert_close([1.0], [1.0])'
    first_use "$scratch/from-git"
    ok "installed from a git URL by cargo and by pip, init and run pass in an empty folder"
    program=$scratch/from-git/bin/warpdiff
fi

archive=$("$root/ci/release.sh" dist "$program")
cmp "$archive" "$("$root/ci/release.sh" again "$program")" || fail "two archives differ"
(cd dist && exits 0 sha256sum --check ./*.sha256)
mkdir prefix
tar -xzf "$archive" -C prefix --strip-components 1
first_use "$scratch/prefix"
ok "installed from the archive ($(($(stat -c %s "$archive") / 1000)) kB), init and run pass in an empty folder"

exits 0 env MANPATH=prefix/share/man man warpdiff
says "Exit status"
exits 0 env MANPATH=prefix/share/man man warpdiff-run
says "--shard"
# shellcheck disable=SC2016
exits 0 bash -c 'source "$0"; COMP_WORDS=(warpdiff run --sha) COMP_CWORD=2
    _warpdiff warpdiff --sha run; echo "${COMPREPLY[@]}"' prefix/share/bash-completion/completions/warpdiff
says "--shard"
ok "the man pages open, and bash completes a flag"
