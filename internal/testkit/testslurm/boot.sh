# The first process of a machine. All its mounts are the machine's own.
name=$0 number=$1 dir=$2 binary=$3 tools=$4

hostname "$name"
ip link set lo up
mount -t sysfs none /sys
mount -t tmpfs -o mode=755 none /run
mkdir /run/cluster /run/tools /run/bin /run/munge /run/spool
mount --bind "$dir" /run/cluster
touch /run/bin/nsd
mount --bind "$binary" /run/bin/nsd
[ ! -d "$tools" ] || mount --bind "$tools" /run/tools

# These may hide the paths that were given, and the working folder.
cd /
for folder in /tmp /dev/shm /root; do mount -t tmpfs none $folder; done
mount --bind /run/cluster/home /home
mount --bind /run/cluster/slurm /etc/slurm
mount --rbind /run/bin /usr/local/bin
for file in hosts passwd group; do mount --bind /run/cluster/etc/$file /etc/$file; done
if [ -n "$tools" ]; then
	mkdir -p "$tools"
	mount --bind /run/tools "$tools"
fi
for gpu in 0 1 2 3; do mknod -m 666 /run/gpu$gpu c 1 3; done

install -m 600 /run/cluster/etc/munge.key /run/munge/key
munged --force --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed

[ "$name" != login ] || ip link add eth0 type bridge
touch "/run/cluster/$name.up"
until ip addr add "10.0.0.$number/24" dev eth0 2>/dev/null; do sleep 0.02; done # for the cable
ip link set eth0 up
if [ "$name" = login ]; then slurmctld -D & else slurmd -D -N "$name" & fi
wait # which also collects orphans
