#!/bin/sh
# Boots a throwaway copy of this machine, with systemd as process 1 of new namespaces. Whatever it writes is kept
# in memory, and it has no network but its own loopback. Usage, as root: boot.sh EMPTY_FOLDER CHECKOUT NODE
set -eu
if [ $$ != 1 ]; then
  group=$(findmnt -nfo TARGET -t cgroup2)$(sed -n 's/^0:://p' /proc/self/cgroup)/grammar-test-$$
  mkdir "$group"
  sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$group" \
    unshare --mount --pid --net --ipc --uts --cgroup --kill-child "$0" "$@" &
  # The copy lasts until standard input ends, so it cannot outlive the test.
  cat > /dev/null
  kill -9 $!
  until find "$group" -depth -type d -delete 2> /dev/null; do sleep 0.1; done
  exit
fi

mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir changes work root
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work root
cd root
for folder in dev run tmp home root opt mnt etc/systemd/system; do mount -t tmpfs -o mode=755 tmpfs $folder; done
chmod 1777 tmp
mkdir -p dev/pts dev/shm run/host/proc mnt/checkout
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
# One by one, since the checkout's own folder may be closed to other users.
for folder in deploy dist node_modules; do
  mkdir mnt/checkout/$folder
  mount --bind -o ro "$2/$folder" mnt/checkout/$folder
done
cp "$2/package.json" mnt/checkout
[ -z "${GRAMMAR_TEST_DEBS:-}" ] || cp -r "$GRAMMAR_TEST_DEBS" run/debs
touch mnt/node && mount --bind -o ro "$3" mnt/node
# The kernel's settings are shared, so they are read-only. A sandbox can mount /proc only where a whole one is mounted.
mount -t proc proc proc
mount -t proc proc run/host/proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mkdir old
pivot_root . old
umount -l /old

# None of this machine's own services, mounts or sudo rules.
rm -rf /var/lib/grammar /etc/grammar.json /usr/local/sbin/grammar
rm -rf /lib/systemd/system/*.wants /lib/systemd/system-generators /etc/systemd/user/* /etc/fstab /etc/sudoers.d/*
mkdir /etc/systemd/system/multi-user.target.wants
ln -s /lib/systemd/system/dbus.service /lib/systemd/system/systemd-logind.service /etc/systemd/system/multi-user.target.wants
[ ! -d /run/debs ] || dpkg -i /run/debs/*.deb >&2
mkdir /etc/systemd/system/sysinit.target.wants
ln -s /lib/systemd/system/systemd-journald.service /etc/systemd/system/sysinit.target.wants
printf '[Journal]\nReadKMsg=no\nAudit=no\n' > /etc/systemd/journald.conf
hostname laptop
echo laptop > /etc/hostname
echo 127.0.0.1 localhost laptop > /etc/hosts
exec env -i container=test setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-mknod \
  /lib/systemd/systemd --unit multi-user.target
