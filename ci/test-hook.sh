#!/usr/bin/env bash
# Tests the pre-push hook with real pushes, to a repository in a scratch folder.
#
#   ci/test-hook.sh WARPDIFF
# shellcheck source=ci/testing.sh
source "$(dirname "$0")/testing.sh"
enter_fixture "${1:?usage: $0 WARPDIFF}"

export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost}
git init -q --bare -b main "$scratch/origin"
git init -q -b main
git remote add origin "$scratch/origin"
cp "$root/ci/templates/pre-push" .git/hooks/
git add .
git commit -qm "Add a kernel"
exits 0 git push origin main main:spare
says "run passed"

sed -i 's/OFFSET 1/OFFSET 2/' include/shift.h
git commit -qam "Break it"
exits 1 git push origin main
says "FAIL"
exits 0 git push origin :spare

git checkout -q HEAD~ -- include
exits 0 git push origin main
says "differs from what is pushed"
ok "a broken kernel stops a push, a deletion goes through, and an uncommitted change is pointed out"
