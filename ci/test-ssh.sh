#!/usr/bin/env bash
# Tests remote backends through a real sshd, which it starts on loopback with keys of its own.
#
#   ci/test-ssh.sh WARPDIFF        needs openssh-server and jq
# shellcheck source=ci/testing.sh
source "$(dirname "$0")/testing.sh"
enter_fixture "${1:?usage: $0 WARPDIFF}"

ssh=$scratch/ssh
mkdir "$ssh"
for key in host client stranger; do ssh-keygen -q -t ed25519 -N '' -f "$ssh/$key"; done
echo "box $(<"$ssh/host.pub")" >"$ssh/known_hosts"
echo "For authorised kernels only." >"$ssh/notice"
if ((UID == 0)); then mkdir -p /run/sshd; fi

listening() {
    grep -q "Server listening" "$ssh/log"
}

settled() {
    listening || ! kill -0 "$sshd"
}

for port in $(shuf -i 20000-30000 -n 5); do
    /usr/sbin/sshd -D -f /dev/null -E "$ssh/log" -h "$ssh/host" -o "ListenAddress=127.0.0.1:$port" \
        -o "AuthorizedKeysFile=$ssh/client.pub" -o "Banner=$ssh/notice" -o PidFile=none \
        -o StrictModes=no -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no \
        -o UsePAM=yes -o PermitUserRC=no &
    sshd=$!
    await settled
    if listening; then break; fi
done
listening || fail "sshd did not start: $(<"$ssh/log")"
started+=("$sshd")

cat >"$ssh/config" <<END
Host box
    HostName 127.0.0.1
    Port $port
    HostKeyAlias box
    UserKnownHostsFile $ssh/known_hosts
    IdentitiesOnly yes
    BatchMode yes
END

# The far end has a cache of its own and, where namespaces allow it, can't see the project.
far="env WARPDIFF_CACHE=$scratch/far-cache TMPDIR=$scratch/far-tmp $scratch/bin/warpdiff"
mkdir "$scratch/far-tmp"
hide="mount -t tmpfs none '$PWD'"
if unshare -rm sh -c "$hide" 2>/dev/null; then
    echo "$hide && exec $far \"\$@\"" >"$ssh/far.sh"
    far="unshare -rm sh $ssh/far.sh"
else
    echo "skipped hiding the project from the far end: no user namespaces here"
fi
login="\"ssh\", \"-F\", \"$ssh/config\", \"box\", \"-i\""
cat >>warpdiff.toml <<END
[hosts]
box = [$login, "$ssh/client", "$far"]
chatty = [$login, "$ssh/client", "echo Welcome aboard;", "$far"]
terminal = [$login, "$ssh/client", "-tt", "$far"]
bare = [$login, "$ssh/client", "no-warpdiff-here"]
locked = [$login, "$ssh/stranger", "$far"]
END

exits 1 warpdiff run --backend cpu -D OFFSET=2 --json here.json
exits 1 warpdiff run --backend cpu@box -D OFFSET=2 --json there.json
[[ $(verdicts here.json) == "$(verdicts there.json)" ]] || fail "the failures differ"
exits 0 warpdiff fuzz --reference cpu --backend cpu:wave64@box --cases 50
ok "sources, headers, host functions and input files travel, and give the same verdicts"

exits 0 warpdiff run --backend cpu@chatty
says 'printed a banner before warpdiff started, which was ignored: "Welcome aboard"'
exits 3 warpdiff run --backend cpu@terminal
says "in a terminal"
exits 3 warpdiff run --backend cpu@bare
says "not found"
exits 3 warpdiff run --backend cpu@locked
says "Permission denied"
ok "a banner, a terminal, a missing program and a wrong key each say what they are"

# The processes below one, with their names.
descendants() {
    local child
    for child in $(pgrep -P "$1"); do
        ps -o pid=,comm= -p "$child"
        descendants "$child"
    done
}

all_gone() {
    ! ps -o stat= -p "$(awk '{ print $1 }' <<<"$session" | paste -sd,)" | grep -qv Z
}

exits 3 warpdiff run --backend cpu@box --jobs 1 -D "HOLD=\"$scratch/held\"" --json cut.json &
run=$!
await test -e "$scratch/held"
session=$(descendants "$sshd")
awk '$2 ~ /^sshd/ { print $1 }' <<<"$session" | xargs kill -KILL
wait "$run"
says "the connection to box was lost"
found=$(jq -r '[.results[] | .kind // .status] | join(" ")' cut.json)
[[ $found == "pass unavailable pass pass" ]] || fail "the tests ended as: $found"
await all_gone
await rmdir "$scratch/far-tmp"
ok "sshd killed in mid-run costs one test, exits 3, and leaves no worker and no file behind"
