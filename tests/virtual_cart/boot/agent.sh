#!/bin/sh
# Runs the scripts that the test names on the second serial port, and answers with their exit status.
modprobe -a 9pnet_virtio 9p
mountpoint -q /share || mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 share /share
exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r job; do
    bash -e "/share/$job.sh" </dev/null >"/share/$job.out" 2>&1
    echo "$job $?"
done
