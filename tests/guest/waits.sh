#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

step sleeps ferv record --off-cpu -e cycles:u -o out/sleeps.data ./waits sleeps 600
step trace-bpf ferv trace -e openat,getppid ./counted calls 3
step trace-ptrace as_user ferv trace -e openat,getppid ./counted calls 3
step trace-all ferv trace -a -s --json -o - ./counted calls 500
step sched-all ferv sched record -a -o out/sched-all.data ./waits sleeps 200
step perf-sched perf sched record -NB --no-bpf-event -o out/perf-sched.data ./waits sleeps 200
step perf-latency perf sched latency -i out/perf-sched.data
for kind in fcntl semop pi; do
    step "lock-$kind-user" as_user ferv lock contention --json ./lockers $kind
    step "lock-$kind-root" ferv lock contention --json ./lockers $kind
done
step heap ferv heap --json -o out/heap.data ./allocs 0 20
step probe ferv stat -j -e probe:./counted:called ./counted calls 100 2
step markers ferv record -e 'sdt_shop:[gpst]*' -o out/markers.data ./marked 1
step probe-add ferv probe -a __arm64_sys_getppid -a "__arm64_sys_getppid%return \$retval:s32" \
    -x ./marked -a 'price count item:string order->number'
step probe-list ferv probe -l
step probe-perf perf stat -x, -e probe:__arm64_sys_getppid ./counted calls 5
step probe-variables ferv record -e probe_marked:price -o out/probe-variables.data ./marked 1
step probe-kernel ferv record -e 'probe:*,kprobe:__arm64_sys_getppid,kretprobe:__arm64_sys_getppid' \
    -o out/probe-kernel.data ./counted calls 1
step probe-remove ferv probe -d '*'
step probe-left cat /sys/kernel/tracing/dynamic_events
step trace-cpu ferv trace -C 0 -e getppid ./counted calls 3
step calls-root ferv calls --json -o out/calls-root.data handle -- ./requests sleep 400
step calls-user as_user ferv calls --json -o out/calls-user.data handle -- ./requests sleep 400
step calls-turns ferv calls --json -o out/calls-turns.data called -- ./counted turns 100

# A fifth of a CPU, as a container would have it.
mkdir /tmp/limits && mount -t cgroup2 none /tmp/limits && mkdir /tmp/limits/fifth
echo +cpu >/tmp/limits/cgroup.subtree_control
echo 20000 100000 >/tmp/limits/fifth/cpu.max
./waits cpu 600000 &
limited=$!
echo $limited >/tmp/limits/fifth/cgroup.procs
step quota-attached ferv run -o out/quota-attached.data -p $limited --duration 1.5
kill $limited
step holder-root ferv run -o out/holder-root.data ./waits held 600
step holder-user as_user ferv run -o out/holder-user.data ./waits held 600
echo $$ >/tmp/limits/fifth/cgroup.procs
step quota-inside as_user ferv run -o out/quota-inside.data ./waits cpu 2000
echo $$ >/tmp/limits/cgroup.procs
mkdir /tmp/limits/traced
step trace-cgroup ferv trace -G traced -e getppid sh -c \
    './counted calls 4; echo $$ >/tmp/limits/traced/cgroup.procs; ./counted calls 2'
