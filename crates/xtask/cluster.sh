#!/bin/bash
# cluster.sh PACKAGES HOSTS COMMAND...: runs COMMAND on the head of a cluster that lasts as long as it does.
#
# The hosts `head` and n1 to nHOSTS are network namespaces on one bridge, each with its own host name and an sshd. The
# first four also run Slurm. All of it lies in new network, mount and pid namespaces: it reaches no real network,
# changes none of the machine's files outside the folders that COMMAND writes to, and dies with this script.
set -euo pipefail

if [ $$ != 1 ]; then
    exec setpriv --pdeathsig KILL unshare --net --mount --uts --ipc --pid --kill-child --mount-proc bash "$0" "$@"
fi
packages=$1 count=$2
shift 2
PATH=$PATH:/usr/sbin:/sbin
state=/run/cluster
slurm_count=$((count < 4 ? count : 4))

lay_out_files() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    mkdir -p $state/{etc,usr/sbin,work,home/.ssh,slurm} /run/{sshd,munge,netns,utsns}
    cp -a "$packages/etc/." $state/etc
    # `on HOST COMMAND...` runs a command on a host without logging in.
    printf '%s\n' '#!/bin/sh' 'h=$1; shift; exec nsenter --net=/run/netns/$h --uts=/run/utsns/$h "$@"' >$state/usr/sbin/on
    chmod +x $state/usr/sbin/on
    ln -s slurmstepd-wlm $state/usr/sbin/slurmstepd
    mount -t overlay -o "lowerdir=$state/usr:$packages/usr:/usr" overlay /usr
    mount -t overlay -o lowerdir=/etc,upperdir=$state/etc,workdir=$state/work overlay /etc
    rm -rf /etc/{ssh,slurm,munge}
    mkdir /etc/{ssh,slurm,munge}

    sed -i -e '/^sshd:/d' -e "s|^root:.*|root:*:0:0::$state/home:/bin/bash|" /etc/passwd
    echo 'sshd:*:998:65534::/run/sshd:/usr/sbin/nologin' >>/etc/passwd
    printf '%s: files\n' passwd group hosts services protocols >/etc/nsswitch.conf
    {
        echo 127.0.0.1 localhost
        echo 10.77.0.254 head
        for i in $(seq "$count"); do echo "10.77.0.$i n$i"; done
    } >/etc/hosts
}

configure_ssh() {
    ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/host_key
    ssh-keygen -q -t ed25519 -N '' -f $state/home/.ssh/id_ed25519
    cp $state/home/.ssh/{id_ed25519.pub,authorized_keys}
    echo "* $(cat /etc/ssh/host_key.pub)" >/etc/ssh/ssh_known_hosts
    # The default key exchange takes ten times the CPU, which all hosts share here.
    printf '%s\n' 'HostKey /etc/ssh/host_key' 'PidFile none' 'KexAlgorithms curve25519-sha256' >/etc/ssh/sshd_config
}

configure_slurm() {
    (umask 077 && head -c 128 /dev/urandom >/etc/munge/munge.key)
    cat >/etc/slurm/slurm.conf <<END
ClusterName=volley
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$state/slurm
SlurmdSpoolDir=$state/slurm/%n
TmpFS=$state/slurm/%n
SlurmdPidFile=$state/slurm/%n.pid
SlurmdLogFile=$state/slurm/%n.log
SlurmctldLogFile=$state/slurm/head.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=sched_min_interval=0,batch_sched_delay=0
MailProg=/bin/true
ReturnToService=2
NodeName=n[1-$slurm_count] CPUs=4
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:8
END
}

add_host() {
    local name=$1 number=$2
    touch /run/{netns,utsns}/"$name"
    unshare --net=/run/netns/"$name" --uts=/run/utsns/"$name" hostname "$name"
    ip link add "$name" up master switch type veth peer name eth0 netns "$name"
    printf '%s\n' 'link set lo up' "address add 10.77.0.$number/24 dev eth0" \
        "address add fd77::$number/64 dev eth0 nodad" 'link set eth0 up' | on "$name" ip -batch -
    on "$name" env -i /usr/sbin/sshd
}

start_slurm() {
    on head munged --force --origin=10.77.0.254 --log-file=$state/munge.log --seed-file=$state/munge.seed
    on head slurmctld-wlm
    for i in $(seq $slurm_count); do on "n$i" slurmd-wlm -N "n$i"; done
}

# These would lead to the machine's own services.
unset SSH_AUTH_SOCK "${!SLURM_@}" "${!PBS_@}"
lay_out_files
configure_ssh
configure_slurm
ip link add switch up type bridge
add_host head 254
for i in $(seq "$count"); do add_host "n$i" "$i"; done
start_slurm
# The shell stays, to collect the orphans of the whole cluster.
on head "$@" || exit
