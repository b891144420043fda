#cloud-config
# For Debian 12 or Ubuntu 24.04 and later. Fill in the two values marked CHANGE.
# The kernel listens on the VM's loopback; reach it through SSH.

ssh_authorized_keys:
  - ssh-ed25519 CHANGE to your public key
ssh_pwauth: false

package_update: true
packages:
  - git

runcmd:
  - |
    set -e
    repository='CHANGE to the git URL of your copy of org-agent'
    git clone --depth 1 -- "$repository" /usr/src/org-agent
    /usr/src/org-agent/deploy/install.sh system
    systemctl enable --now org-agent
