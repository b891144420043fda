#!/bin/sh
# create.sh [NAME]: make an unprivileged container that runs this checkout's last commit,
# reachable at the host's 127.0.0.1:7411. For LXD, set LXC=lxc and IMAGE=ubuntu:24.04.
set -eu
name=${1:-org-agent}
: "${LXC:=incus}" "${IMAGE:=images:debian/12}"
cd "$(dirname "$0")/../.."
git rev-parse --verify --quiet HEAD >/dev/null

inside() {
    "$LXC" exec "$name" -- "$@"
}

# systemd needs nesting to give the service namespaces of its own.
"$LXC" launch "$IMAGE" "$name" --config security.nesting=true --config limits.memory=2GiB
inside timeout 60 sh -c 'until ip route | grep -q ^default; do sleep 1; done'
inside mkdir -p /usr/src/org-agent
git archive HEAD | inside tar -x -C /usr/src/org-agent
inside /usr/src/org-agent/deploy/install.sh system
inside systemctl enable --now org-agent
"$LXC" config device add "$name" kernel proxy listen=tcp:127.0.0.1:7411 connect=tcp:127.0.0.1:7411
echo "Read the token with: $LXC exec $name -- cat /var/lib/org-agent/token"
