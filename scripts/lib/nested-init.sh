#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest in nested.sh.
set -e
/bin/busybox --install -s /bin

mkdir -p /dev /host /scratch /root
mount -t devtmpfs none /dev
# Some are alternatives for a CPU that this is not.
while read -r module; do insmod "/modules/$module" 2>/dev/null || true; done </modules/order
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t ext4 -o noatime,discard /dev/vda /scratch
mkdir /scratch/upper /scratch/work /scratch/tmp
chmod 1777 /scratch/tmp
mount -t overlay -o lowerdir=/host,upperdir=/scratch/upper,workdir=/scratch/work none /root
mount --bind /scratch/tmp /root/var/tmp
mount --move /dev /root/dev
mkdir -p /root/job /root/dev/pts /root/dev/shm
mount -t proc none /root/proc
mount -t sysfs none /root/sys
mount -t cgroup2 none /root/sys/fs/cgroup
mount -t devpts none /root/dev/pts
mount -t tmpfs none /root/dev/shm
mount -t tmpfs none /root/run
mount -t 9p -o trans=virtio job /root/job
ln -s /proc/self/fd /root/dev/fd
chown 0:1000 /root/dev/kvm
chmod 660 /root/dev/kvm
ip link set lo up
cp /bin/busybox /root/run/busybox

# shellcheck disable=SC2016
exec switch_root /root /bin/bash -c '
  PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 bash /job/run
  echo $? >/job/status
  /run/busybox poweroff -f'
