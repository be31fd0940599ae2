#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh
AGENT=+perfmon,+sys_ptrace,+dac_read_search,+syslog # as in the service

step cycles ferv record -g -o out/cycles.data ./chain 60
step signed ferv record -g -e cycles:u -o out/signed.data ./chain-signed 60
step large /usr/bin/chrt --fifo 1 ferv record -g -e cycles:u -c 1000000 -o out/large.data \
    /usr/bin/chrt --other 0 ./chain-large 100
step tiny ferv record -g -e cycles:u -F 5000 -o out/tiny.data ./shapes tiny 60
step signal ferv record -g -e cycles:u -o out/signal.data ./shapes signal 60
step vdso ferv record -g -e cycles:u -o out/vdso.data ./shapes clock 60
for mode in makecontext zero guard trampoline mislead dead_end; do
    step $mode ferv record -g -e cycles:u -o out/$mode.data ./fibers $mode 40
done
step hops ferv record -g -e cycles:u -o out/hops.data ./hops chain 40
step perf perf record -NB --no-bpf-event -e cycles:u --call-graph dwarf -F 999 -o out/perf.data ./chain 60
step too-fast ferv record -e cycles:u -c 2000 -o out/too-fast.data ./chain 20

./chain 100000 &
outside=$!
./chain-signed 100000 &
inside=$!
confine $inside
step system ferv record -g -a -o out/system.data sleep 0.3
step flight ferv record -g -a -e cycles:u --overwrite -m 8K --switch-output=300ms --switch-max-files 2 -Ipc \
    -o out/flight sleep 1
step cpu ferv record -e cycles:u -C 0 -o out/cpu.data sleep 0.1
step cgroup ferv record -e cycles:u -G inner -o out/cgroup.data sleep 0.3
step top ferv top -d 0.2 --duration 0.3 --json
step top-cgroup ferv top -G inner -e cycles:u -d 0.2 --duration 0.3 --json
step agent as_user --inh-caps=$AGENT --ambient-caps=$AGENT ferv agent -a -e cycles:u --every 1s --duration 1.5 \
    --dir out/agent.data
kill $outside $inside
as_user ./chain 1000 &
sleep 0.1
step top-own as_user ferv top --duration 0.2
killall chain
step costly ferv record -e cycles:u,instructions:u -o out/costly.data ./costly 100

# The serial port's driver is a module. Nothing is written to it.
step module ferv record -g -F 20000 -o out/module.data ./kernel_code /dev/vport0p3
step kcore ferv annotate -i out/module.data --json unix_dgram_sendmsg

# Reading the kernel's symbols takes seconds here, so most steps sample user space alone.
for level in -1 0 1 2 3; do
    set_kernel perf_event_paranoid $level
    step "own$level" as_user ferv record -g -e "cycles:$([ $level -lt 1 ] && echo u)" -o "out/own$level.data" ./chain 30
    step "all$level" as_user ferv record -a -e cycles:u -o "out/all$level.data" ./chain 10
done
set_kernel perf_event_paranoid 2
set_kernel kptr_restrict 2
step hidden ferv record -o out/hidden.data dd if=/dev/zero of=/dev/null bs=64k count=2000
