#!/bin/sh
# When the daemon dies, the kernel shows its console again. This brings a console to the front on which nothing
# can be seen: not a login prompt, a kernel message or the pedal's keys. Ctrl-Alt-F2 still leads to a login.
# The sequences are those of console_codes(4).
# usage: screen take|release
set -eu
# Beyond those that logins and desktops use.
number=13

if [ "$1" = take ] && systemctl --quiet is-active display-manager.service; then
    echo "<3>A desktop is running, so endocart leaves the monitor alone. To make this machine a cart:" \
        "sudo systemctl set-default multi-user.target && sudo reboot"
    exit 1
fi
# JetPack loads its display driver only for a desktop, and bars it from modules-load.d.
if [ "$1" = take ] && [ -e /etc/nv_tegra_release ]; then
    # It may have been loaded before the package's option for it was there.
    if grep -qs N /sys/module/nvidia_drm/parameters/modeset; then
        modprobe -r nvidia-drm || true
    fi
    modprobe nvidia-drm modeset=1 || true
fi
[ -c /dev/tty$number ] || exit 0
if [ "$1" = take ]; then
    # Black, or the key colour: through a keyer, black would hide the processor's picture.
    blank=$(endocart blank-colour 2>/dev/null) || blank=000000
    printf '\033c'
    for colour in 0 1 2 3 4 5 6 7 8 9 a b c d e f; do
        printf '\033]P%s%s' $colour "$blank"
    done
    printf '\033[?25l\033[2J\033[12;%d]' $number
else
    printf '\033]R\033c\033[12;1]'
fi >/dev/tty$number
