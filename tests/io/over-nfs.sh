#!/bin/bash
# Runs in the lab's guest: the kernel's NFS server, and two clients that share nothing, each in its own network
# namespace and under its own host name. Even ranks use one and odd ranks the other.
set -eu
export PATH=$PATH:/usr/sbin:/sbin
modprobe -a nfsd nfsv4 veth
lab=/run/nfs-lab
mkdir -p $lab/{export,0,1}
mount -t tmpfs export $lab/export
mount -t nfsd nfsd /proc/fs/nfsd

# What mountd would tell the kernel. The flags are insecure, async, no_subtree_check and fsid.
forever=2147483647
for i in 0 1; do echo "nfsd 10.79.$i.2 $forever lab" > /proc/net/rpc/auth.unix.ip/channel; done
echo "lab $lab/export $forever $((0x2412)) 65534 65534 0" > /proc/net/rpc/nfsd.export/channel
printf '%s\n' "lab 1 \\x00000000 $forever $lab/export" > /proc/net/rpc/nfsd.fh/channel
echo '-3 +4' > /proc/fs/nfsd/versions
echo 10 > /proc/fs/nfsd/nfsv4gracetime
echo 'tcp 2049' > /proc/fs/nfsd/portlist
echo 4 > /proc/fs/nfsd/threads

for i in 0 1; do
  ip netns add "client$i"
  ip link add "server$i" up type veth peer name cable netns "client$i"
  ip address add "10.79.$i.1/24" dev "server$i"
  ip -n "client$i" -batch - <<< "address add 10.79.$i.2/24 dev cable
    link set cable up"
  nsenter --net="/run/netns/client$i" unshare --uts sh -c "hostname client$i &&
    mount -i -t nfs4 -o vers=4.2,addr=10.79.$i.1,clientaddr=10.79.$i.2 10.79.$i.1:/ $lab/$i"
done

# A client that outlives the server would wait for it for ever.
trap 'umount $lab/[01]' EXIT

run() {
  # shellcheck disable=SC2016
  "$BUILD_DIR/launcher/mpirun" -launcher fork -H "$1" sh -c \
    'TEST_DIRECTORY=$0/$((OMPI_COMM_WORLD_RANK % 2)) exec "$@"' $lab "${@:2}"
}
run a:1,b:1 "$BUILD_DIR/tests/io/nfs"
TEST_SEEDS=2 run a:2,b:1 "$BUILD_DIR/tests/io/api.ranks" --gtest_filter='RandomAccesses.*'
