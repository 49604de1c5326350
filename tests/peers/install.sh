# Sourced by `run` and `lint`, with $peers naming this directory. Installs pinned packages into the
# cache, which several checkouts may share, and does nothing when they are there already.

cache=${HOSTLER_PEERS_CACHE:-$peers/.cache}
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)

digest() { cat "$@" | sha256sum | cut -c1-16; }

venv=$cache/venv
npm_dir=$cache/npm-$(digest "$peers/package.json")

install_python() (
    flock 9
    wanted=$(digest "$peers"/*.txt "$peers"/../../examples/*/requirements.txt)
    [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ] || exit 0
    [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$peers/requirements.txt"
    echo "$wanted" >"$venv/installed"
) 9>"$cache/python.lock"

install_npm() (
    flock 9
    [ ! -e "$npm_dir/installed" ] || exit 0
    mkdir -p "$npm_dir"
    cp "$peers/package.json" "$npm_dir/"
    npm install --prefix "$npm_dir" --loglevel error --no-audit --no-fund --no-package-lock
    touch "$npm_dir/installed"
) 9>"$cache/npm.lock"
