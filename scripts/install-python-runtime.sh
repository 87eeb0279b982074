#!/bin/sh
# Fetches a native runtime from its makers' PyPI wheel into the user's data folder.
# usage: install-python-runtime.sh openvino|torch
set -eu
home=${XDG_DATA_HOME:-$HOME/.local/share}/endocart
mkdir -p "$home"

case $1 in
openvino)
    version=$(cat "$(dirname "$0")/../packaging/openvino-version")
    [ -e "$home/openvino/version-$version" ] && exit 0
    wheel=$(mktemp -d)
    trap 'rm -rf "$wheel"' EXIT
    python3 -m pip install --quiet --no-deps --no-compile --target "$wheel" "openvino==$version"
    rm -rf "$home/openvino"
    mv "$wheel/openvino/libs" "$home/openvino"
    touch "$home/openvino/version-$version"
    ;;
torch)
    version=2.11.0
    [ -e "$home/torch/version-$version" ] && exit 0
    python3 -m venv --system-site-packages "$home/torch"
    "$home/torch/bin/python" -m pip install --quiet --no-compile "torch==$version" numpy
    touch "$home/torch/version-$version"
    ;;
*)
    echo "usage: $0 openvino|torch" >&2
    exit 2
    ;;
esac
