#!/bin/sh
# Runs as PID 1 of new namespaces, and becomes systemd there. Its root is a copy-on-write view of this machine's,
# held in memory, so nothing that it writes outlasts it.
#
#   boot_systemd.sh EMPTY_FOLDER FILES PROGRAM
#
# FILES is copied over that root, and PROGRAM appears as /usr/local/bin/beamsift.
set -eu
[ $$ = 1 ]
mount -t tmpfs scratch "$1"
cd "$1"
mkdir changes work root
mount -t overlay root -o lowerdir=/,upperdir=changes,workdir=work root
mkdir root/old
pivot_root root root/old
cd /
mount -t proc proc /proc
mount --bind -o ro /proc/sys /proc/sys
mount -t tmpfs driver /proc/driver
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
for folder in /dev /run /tmp; do mount -t tmpfs -o mode=755 tmpfs $folder; done
for device in null zero full random urandom; do cp -a /old/dev/$device /dev/; done
cp -r "/old$2" /run/files
rm -f /usr/local/bin/beamsift
touch /usr/local/bin/beamsift
mount --bind -o ro "/old$3" /usr/local/bin/beamsift
umount -l /old
# This machine's files are now out of reach. None of its units may run, nor any made from its fstab.
rm -rf /etc/systemd /etc/beamsift /var/lib/beamsift /lib/systemd/system-generators /lib/systemd/system/*
cp -r /run/files/. /
systemd-sysusers /etc/beamsift.sysusers
exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio \
  env -i container=test SYSTEMD_UNIT_PATH=/etc/systemd/system /lib/systemd/systemd --unit=basic.target --log-target=null
