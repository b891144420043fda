#!/bin/sh
# Install or upgrade the kernel and its systemd units. It starts nothing.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
: "${PYTHON:=python3}"

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit 1
}

usage() {
    cat >&2 <<END
usage: install.sh user|system [SOURCE]

  user    for yourself, under ~/.local, with systemd user units
  system  as root in a container or VM, under /opt/org-agent, for a new user org-agent
  SOURCE  a checkout, a wheel, or the URL of either (git+https://...); by default this checkout

PYTHON names the Python to use, 3.11 or later.
END
    exit 2
}

# pip would look a bare name up in its index, where it is not this project.
check_source() {
    case $source in
    *://*) return ;;
    /*) ;;
    *) source=$PWD/$source ;;
    esac
    [ -f "$source" ] || [ -f "$source/pyproject.toml" ] ||
        fail "$source is not a checkout, a wheel or a URL; name one as SOURCE"
}

has_python() {
    "$PYTHON" -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

install_packages() {
    set --
    has_python || set -- "$@" python3 python3-venv
    [ -d /etc/ssl/certs ] || set -- "$@" ca-certificates
    case $source in git+*) command -v git >/dev/null || set -- "$@" git ;; esac
    if [ $# -gt 0 ] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
    fi
}

install_program() {
    has_python || fail "$PYTHON is not Python 3.11 or later with venv; install one, or set PYTHON"
    if "$1/bin/org-agent" --version >/dev/null 2>&1; then
        # pip passes over a wheel or URL whose version it already has.
        "$1/bin/python" -m pip install --quiet --force-reinstall --no-deps "$source"
    else
        "$PYTHON" -m venv --clear "$1"
    fi
    "$1/bin/python" -m pip install --quiet "$source"
    mkdir -p "$2"
    ln -sf "$1/bin/org-agent" "$2/org-agent"
    echo "Installed $("$2/org-agent" --version) as $2/org-agent."
}

install_units() {
    mkdir -p "$2"
    cp "$here/systemd/$1"/* "$2/"
    for unit in "$here/systemd/$1"/*.service; do
        mkdir -p "$2/${unit##*/}.d"
        cp "$here/systemd/hardening.conf" "$2/${unit##*/}.d/"
    done
}

for_user() {
    program=$HOME/.local/lib/org-agent
    units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
    install_program "$program" "$HOME/.local/bin"
    install_units user "$units"
    (umask 077 && mkdir -p "$HOME/.local/share/org-agent-kernel")
    # The unit hides the home directory, where pyenv and uv keep their Pythons.
    base=$("$program/bin/python" -c 'import sys; print(sys.base_prefix.replace("%", "%%"))')
    printf '[Service]\nBindReadOnlyPaths="%s"\n' "$base" >"$units/org-agent.service.d/python.conf"
    case $base in /usr | /usr/*) rm "$units/org-agent.service.d/python.conf" ;; esac
    cat <<END
The kernel:  systemctl --user daemon-reload && systemctl --user enable --now org-agent
Its token:   $HOME/.local/share/org-agent-kernel/token, once it has started
Routines:    systemctl --user enable --now org-agent-tick.timer
END
}

for_system() {
    [ "$(id -u)" = 0 ] || fail "a system install needs root; use sudo, or install as a user"
    umask 022
    install_packages
    install_program /opt/org-agent /usr/local/bin
    id org-agent >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/org-agent --shell /usr/sbin/nologin org-agent
    install -d -m 700 -o org-agent -g org-agent /var/lib/org-agent
    install_units system /etc/systemd/system
    cat <<END
The kernel:  systemctl daemon-reload && systemctl enable --now org-agent
Its token:   /var/lib/org-agent/token, once it has started
END
}

[ $# = 1 ] || [ $# = 2 ] || usage
source=${2:-$(dirname "$here")}
case $1 in
user | system) check_source ;;
*) usage ;;
esac
"for_$1"
