# shellcheck shell=sh
# For the scripts that run in the ARM64 guest. tests/e2e/guest.py reads what they leave in out/.
PATH=$PWD:$PATH
chmod 777 . out
echo 2 >/proc/sys/kernel/perf_event_paranoid

# step NAME COMMAND...
step() {
    name=$1
    shift
    "$@" >"out/$name.out" 2>"out/$name.err"
    echo $? >"out/$name.status"
}

as_user() {
    /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

with_perfmon() {
    as_user --inh-caps=+perfmon --ambient-caps=+perfmon "$@"
}

set_kernel() {
    echo "$2" >"/proc/sys/kernel/$1"
}

# Moves a process into a new cgroup called inner.
confine() {
    mkdir /tmp/cgroup && mount -t cgroup2 none /tmp/cgroup && mkdir /tmp/cgroup/inner
    echo +pids >/tmp/cgroup/cgroup.subtree_control
    echo "$1" >/tmp/cgroup/inner/cgroup.procs
}
