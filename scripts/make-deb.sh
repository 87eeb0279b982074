#!/bin/sh
# Packs a release build into target/debian/, and prints the package's path.
# usage: make-deb.sh          the build for this machine
#        make-deb.sh arm64    cross-builds first, against the headers in TENSORRT_INCLUDE_PATH or else TensorRT 10.16's
set -eu
cd "$(dirname "$0")/.."
umask 022
target=${CARGO_TARGET_DIR:-target}
scripts/apt-install.sh binutils python3-pip >&2
if [ "${1:-}" = arm64 ]; then
    architecture=arm64 tools=aarch64-linux-gnu-
    TENSORRT_INCLUDE_PATH=${TENSORRT_INCLUDE_PATH-$(scripts/fetch-tensorrt.sh 10.16)}
    export TENSORRT_INCLUDE_PATH
    endocart() { scripts/cargo-arm64.sh run --release --locked -p endocart -- "$@"; }
    binary=$target/arm64/aarch64-unknown-linux-gnu/release/endocart
else
    architecture=$(dpkg --print-architecture) tools=
    binary=$target/release/endocart
    endocart() { "$binary" "$@"; }
fi
# For example "endocart 0.1.0 (for TensorRT 10.3.0 and later 10.x)".
about=$(endocart --version)
version=$(echo "$about" | cut -d ' ' -f 2)

# The CPU runtime, from its makers' wheel for the package's architecture.
[ "$architecture" = arm64 ] && machine=aarch64 || machine=x86_64
openvino=$(cat packaging/openvino-version)
wheel=${XDG_CACHE_HOME:-$HOME/.cache}/endocart/openvino-$openvino-$machine
if [ ! -d "$wheel" ]; then
    rm -rf "$wheel.partial"
    python3 -m pip install --quiet --no-deps --no-compile --only-binary :all: --python-version 3.11 \
        --platform "manylinux_2_28_$machine" --platform "manylinux_2_35_$machine" \
        --target "$wheel.partial" "openvino==$openvino" >&2
    mv "$wheel.partial" "$wheel"
fi

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
put() {
    mode=$1 folder=$root/$2
    shift 2
    install -D -m "$mode" -t "$folder" "$@"
}
doc=usr/share/doc/endocart
put 755 usr/bin "$binary"
"${tools}strip" "$root/usr/bin/endocart"
libs=$wheel/openvino/libs
put 644 usr/lib/endocart/openvino "$libs"/libopenvino.so.* "$libs"/libopenvino_c.so.* "$libs"/libopenvino_*_cpu_plugin.so \
    "$libs"/libopenvino_onnx_frontend.so.* "$libs"/libtbb.so.* "$libs"/libtbbbind* "$libs"/libtbbmalloc.so.* "$libs"/libhwloc.so.*
install -m 755 packaging/screen.sh "$root/usr/lib/endocart/screen"
put 644 etc/endocart config/cart.toml
put 644 usr/share/endocart/profiles config/*.toml
put 644 usr/lib/systemd/system systemd/*.service
install -D -m 644 systemd/endocart.sysusers "$root/usr/lib/sysusers.d/endocart.conf"
put 644 usr/lib/udev/rules.d packaging/*.rules
put 644 usr/lib/modprobe.d packaging/endocart-nvidia-drm.conf
put 644 $doc README.md CHANGELOG.md LICENSE
put 644 $doc/docs docs/*.md docs/*.png
put 644 $doc/engines engines/*.toml
put 644 $doc/openvino "$wheel"/*.dist-info/licenses/LICENSE "$wheel"/*.dist-info/licenses/licensing/*
install -m 644 packaging/debian/copyright "$root/$doc/"
endocart manual "$root/usr/share/man"
gzip -9nr "$root/usr/share/man"

# The notices of the crates in the binary.
cargo tree --locked -p endocart --edges normal,no-proc-macro --prefix none --format '{p} {l}' --no-dedupe |
    sort -u | while read -r crate release licence; do
    [ "$crate" != endocart ] || continue
    printf '\n==== %s %s: %s\n\n' "$crate" "$release" "$licence"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${release#v}" -maxdepth 3 -type f \
        \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done | gzip -9n >"$root/$doc/crates.txt.gz"

glibc=$(find "$root/usr/bin" "$root/usr/lib/endocart/openvino" -type f -exec "${tools}readelf" --version-info {} + |
    grep -v WEAK | grep -o 'GLIBC_2[0-9.]*' | cut -d _ -f 2 | sort -V | tail -n 1)
if [ -n "$tools" ] && dpkg --compare-versions "$glibc" gt 2.35; then
    echo "The package needs glibc $glibc, but JetPack 6 has 2.35. Build on Debian 12 or Ubuntu 22.04." >&2
    exit 1
fi
size=$(du -sk "$root" | cut -f 1)
put 644 DEBIAN packaging/debian/conffiles
put 755 DEBIAN packaging/debian/postinst packaging/debian/prerm packaging/debian/postrm
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" -e "s/@GLIBC@/$glibc/" \
    -e "s/@BUILD@/$about/" packaging/debian/control >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)

mkdir -p "$target/debian"
package=$target/debian/endocart_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "$package" >/dev/null
echo "Packed $about, for glibc $glibc or later." >&2
echo "$package"
