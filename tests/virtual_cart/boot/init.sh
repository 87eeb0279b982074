#!/bin/busybox sh
# shellcheck shell=sh
# The initial RAM disk's only job: mount the real one and start systemd.
/bin/busybox --install -s /bin
mkdir -p /dev /disk
mount -t devtmpfs dev /dev
for module in /*.ko; do
    insmod "$module"
done
until [ -e /dev/vda ]; do
    sleep 0.1
done
mount -t ext4 /dev/vda /disk
exec switch_root /disk /lib/systemd/systemd
