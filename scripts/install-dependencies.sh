#!/bin/sh
# Installs what building and running the daemon needs on Debian or Ubuntu.
set -eu
cd "$(dirname "$0")"
./apt-install.sh ca-certificates curl ffmpeg g++ pkg-config python3-pip \
    libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev gstreamer1.0-tools gstreamer1.0-x gstreamer1.0-libav \
    gstreamer1.0-alsa gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly
./install-python-runtime.sh openvino
needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' ../Cargo.toml)
found=$(rustc --version 2>/dev/null | cut -d ' ' -f 2)
[ "$(printf '%s\n' "$needed" "$found" | sort -V | head -n 1)" != "$needed" ] || exit 0
echo "Rust $needed or later is needed; installing the stable release with rustup."
if command -v rustup >/dev/null; then
    rustup toolchain install stable
    # For this checkout alone.
    rustup override set stable --path ..
else
    installer=$(curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs)
    RUSTUP_INIT_SKIP_PATH_CHECK=yes sh -c "$installer" -- -y --no-modify-path
fi
