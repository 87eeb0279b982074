#!/bin/sh
# Builds the virtual cart from this machine's package sources: a disk, a kernel, and the QEMU that runs them.
# Packages are unpacked and not installed, so it needs no privileges and leaves the machine's own QEMU alone.
# Prints the folder that holds the result, which is reused until this script or the guest's files change.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
files=$here/../tests/virtual_cart/boot
recipe=$(cat "$0" "$files"/* /etc/os-release | sha256sum | cut -c 1-12)
home=${XDG_CACHE_HOME:-$HOME/.cache}/endocart/virtual-cart/$recipe
root=$home/root
if [ -e "$home/complete" ]; then
    echo "$home"
    exit
fi
if [ -z "${FAKEROOTKEY:-}" ]; then
    "$here/apt-install.sh" e2fsprogs fakeroot xz-utils zstd >&2
    exec fakeroot "$0"
fi
PATH=$PATH:/usr/sbin:/sbin
rm -rf "$home"
mkdir -p "$home/apt/lists/partial" "$home/apt/archives/partial" "$root/var/lib/dpkg/info" "$root/var/lib/dpkg/updates"
touch "$home/apt/status"
private_apt() {
    apt-get -qq -o Debug::NoLocking=true -o APT::Sandbox::User=root -o Dir::Cache="$home/apt" \
        -o Dir::State::Lists="$home/apt/lists" -o Dir::State::Status="$home/apt/status" "$@" >&2
}
grep -qx ID=ubuntu /etc/os-release && kernel=linux-image-generic || kernel=linux-image-amd64
private_apt update
private_apt install --download-only --no-install-recommends '?essential' "$kernel" qemu-system-x86 busybox-static \
    systemd-sysv udev dbus kmod mount procps adduser mawk ffmpeg v4l-utils gstreamer1.0-tools gstreamer1.0-plugins-base \
    gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly gstreamer1.0-libav gstreamer1.0-x

cd "$root"
for folder in bin sbin lib lib64; do
    mkdir -p usr/$folder
    ln -s usr/$folder $folder
done
# The guest's dpkg is told of each, so that it can install our package against them.
for package in "$home"/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink --exclude=./usr/share/doc --exclude=./usr/share/locale
    { dpkg-deb --field "$package" && printf 'Status: install ok installed\n\n'; } >>var/lib/dpkg/status
    # shellcheck disable=SC2016 # dpkg's variable
    echo /. >"var/lib/dpkg/info/$(dpkg-deb --show --showformat '${Package}' "$package").list"
done
rm -r "$home/apt"

# What the packages' own scripts would have done.
version=$(basename lib/modules/*)
in_root() {
    program=$1
    shift
    LD_PRELOAD='' usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 --library-path usr/lib/x86_64-linux-gnu "$program" "$@"
}
# These are absolute links, which would lead to this machine's own.
ln -sf ../bin/kmod sbin/depmod
ln -sf ../bin/kmod sbin/modprobe
in_root sbin/depmod -b . "$version"
cp usr/share/base-passwd/passwd.master etc/passwd
cp usr/share/base-passwd/group.master etc/group
ln -s mawk usr/bin/awk
echo 0123456789abcdef0123456789abcdef >etc/machine-id
mkdir -p share var/log/journal etc/systemd/system/sysinit.target.wants etc/systemd/system/getty.target.wants
ln -s /lib/systemd/system/getty@.service etc/systemd/system/getty.target.wants/getty@tty1.service

cp "$files/agent.service" etc/systemd/system/
ln -s ../agent.service etc/systemd/system/sysinit.target.wants/
cp "$files/agent.sh" usr/sbin/cart-agent
cp "$files/modprobe.conf" etc/modprobe.d/cart.conf
echo vivid >etc/modules-load.d/cart.conf
# An emulated processor takes minutes to scan every plugin.
used='app|coreelements|debug|deinterlace|imagefreeze|isomp4|jpeg|kms|matroska|playback|png|rawparse|typefindfunctions'
find usr/lib/x86_64-linux-gnu/gstreamer-1.0 -type f -regextype posix-extended \
    ! -regex ".*/libgst($used|video(4linux2|convert|scale|convertscale|filter|testsrc))\.so" -delete

mkdir -p "$home/initrd/bin"
cp bin/busybox "$home/initrd/bin/"
install "$files/init.sh" "$home/initrd/init"
in_root sbin/modprobe -d . -S "$version" --show-depends -a virtio_pci virtio_blk crc32c_generic ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    number=$((${number:-100} + 1))
    zstd -qdcf "$module" >"$home/initrd/$number.ko"
done
(cd "$home/initrd" && find . | bin/busybox cpio -o -H newc) >"$home/initrd.cpio" 2>/dev/null
mv "boot/vmlinuz-$version" "$home/kernel"
mke2fs -q -t ext4 -d . "$home/disk" 4G >&2
rm -r "$home/initrd" lib/modules
touch "$home/complete"
echo "$home"
