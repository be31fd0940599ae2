#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

step cycles ferv record -g -o out/cycles.data ./chain 150
step signed ferv record -g -o out/signed.data ./chain-signed 150
step large ferv record -g -o out/large.data ./chain-large 150
step tiny ferv record -g -F 5000 -o out/tiny.data ./shapes tiny 150
step signal ferv record -g -o out/signal.data ./shapes signal 150
step vdso ferv record -g -o out/vdso.data ./shapes clock 150
step perf perf record -N --call-graph dwarf -F 999 -o out/perf.data ./chain 150
step too-fast ferv record -c 2000 -o out/too-fast.data ./chain 20

mkdir /tmp/cgroup && mount -t cgroup2 none /tmp/cgroup && mkdir /tmp/cgroup/inner
./chain 100000 &
outside=$!
./chain-signed 100000 &
inside=$!
echo $inside >/tmp/cgroup/inner/cgroup.procs
step system ferv record -g -a -o out/system.data sleep 0.3
step cpu ferv record -C 0 -o out/cpu.data sleep 0.1
step cgroup ferv record -G inner -o out/cgroup.data sleep 0.3
kill $outside $inside

# The serial port's driver is a module. Nothing is written to it.
step module ferv record -g -F 20000 -o out/module.data ./kernel_code /dev/vport0p3

for level in -1 0 1 2 3; do
    set_kernel perf_event_paranoid $level
    step "own$level" as_user ferv record -g -o "out/own$level.data" ./chain 30
    step "all$level" as_user ferv record -a -o "out/all$level.data" ./chain 10
done
set_kernel perf_event_paranoid 2
set_kernel kptr_restrict 2
step hidden ferv record -o out/hidden.data dd if=/dev/zero of=/dev/null bs=64k count=2000
