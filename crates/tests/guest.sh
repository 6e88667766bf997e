#!/bin/bash
# guest.sh PACKAGES FOLDER: runs FOLDER/script in a virtual machine that has a Soft-RoCE device, rxe0.
#
# The guest boots Debian's kernel from PACKAGES under emulation. It sees this machine's files but cannot change them,
# and has no network card. The script's output and exit status are this one's.
set -euo pipefail
packages=$1 folder=$2
export LD_LIBRARY_PATH=$packages/usr/lib/x86_64-linux-gnu QEMU_MODULE_DIR=$packages/usr/lib/x86_64-linux-gnu/qemu
busybox=$packages/bin/busybox
kernel=$(basename "$packages"/lib/modules/*)

mkdir -p "$folder/initial"/{bin,host}
cd "$folder/initial"
cp "$busybox" bin
add_module() {
    local file needed
    file=$(find "$packages/lib/modules" -name "${1//[-_]/[-_]}.ko" | head -1)
    [ -n "$file" ] && [ ! -e "$1.ko" ] || return 0
    for needed in $(strings -n 8 "$file" | sed -n 's/^depends=//p' | tr , ' '); do add_module "$needed"; done
    cp "$file" "$1.ko"
    echo "insmod /$1.ko" >>modules
}
for module in virtio_pci 9pnet_virtio 9p veth crc32_generic rdma_rxe rdma_ucm; do add_module $module; done

cat >init <<END
#!/bin/busybox sh
/bin/busybox --install -s /bin
. /modules
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
mount -t tmpfs tmpfs /host/dev/shm
ulimit -l unlimited
# Soft-RoCE's completion queues are too short for libfabric's default size of a job. Entry 1 is the IPv4 address.
export FI_UNIVERSE_SIZE=8 UCX_IB_GID_INDEX=1 UCX_UD_ETH_DGID_CHECK=n
env PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/dev/shm chroot /host /bin/sh -ec '
    ip link set lo up
    ip link add roce type veth peer name other
    ip address add 10.77.0.1/24 dev roce
    ip link set other up
    ip link set roce up
    rdma link add rxe0 type rxe netdev roce
    cd /dev/shm
    . "\$0"' "$folder/script"
echo "status \$?"
poweroff -f
END
chmod +x init
find . | "$busybox" cpio -o -H newc >../initial.cpio 2>/dev/null

"$packages/usr/bin/qemu-system-x86_64" -accel tcg -cpu max -smp 2 -m 4G -nodefaults -nic none -display none -no-reboot \
    -L "$packages/usr/share/qemu" -L "$packages/usr/share/seabios" -serial stdio \
    -kernel "$packages/boot/vmlinuz-$kernel" -initrd ../initial.cpio -append 'console=ttyS0 quiet panic=-1 mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee ../console
grep -q '^status 0' ../console
