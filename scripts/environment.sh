# Sourced by the other scripts: goes to the checkout's root and defines `install`, which keeps $VENV current.
VENV=${VENV:-.venv}
cd "$(dirname "$0")/.."

make_environment() {
    for python in ${PYTHON:-python3 python3.15 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv --clear "$VENV" && return
            echo "Could not make $VENV. On Debian and Ubuntu, install the package python3-venv." >&2
            exit 2
        fi
    done
    echo "tokpipe needs Python 3.11 or later. Put one on PATH, or name it in PYTHON." >&2
    exit 2
}

# install NAME PIP-ARGUMENTS...: once for each NAME, and again when pyproject.toml changes.
install() {
    stamp="$VENV/installed-$1"
    shift
    "$VENV/bin/pip" --version >/dev/null 2>&1 || make_environment
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing into $VENV: $*" >&2
        "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
        cp pyproject.toml "$stamp"
    fi
}
