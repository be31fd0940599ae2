#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

twelve=instructions:u
for _ in 1 2 3 4 5; do twelve=$twelve,inst_retired:u,cycles:u; done
step loop ferv stat -j -e instructions:u,r8:u,armv8_pmuv3/event=8/u,inst_retired:u ./counted loop 20000000
step perf perf stat -j -e instructions:u ./counted loop 20000000
step default ferv stat ./counted loop 20000000
step twelve ferv stat -j -e $twelve,cycles:u ./counted loop 100000000
step apart ferv stat -j -e "{instructions:u,r8:u,r8:u,r8:u,r8:u},{cycles:u,r8:u,r8:u,r8:u,r8:u}" ./counted loop 50000000
step leader ferv record -e '{cycles,instructions}:Su' -o out/leader.data ./counted loop 50000000
step list ferv list --json hw pmu vendor
step doctor ferv doctor --json
step self-test ferv doctor --self-test --json

./chain 100000 &
outside=$!
./chain 100000 &
inside=$!
confine $inside
step system ferv stat -j -a -e cpu-clock,cycles,duration_time sleep 0.2
step each ferv stat -x, -A -C 0 -e cycles sleep 0.1
step cgroup ferv stat -j -G inner -e cycles,duration_time sleep 0.3
step cgroup-twice ferv stat -j -e cycles,instructions -G inner,inner sleep 0.05
step cgroup-each ferv stat -j -e cycles,cycles,cycles,instructions -G inner,/,,inner sleep 0.3
step cgroups ferv stat -j -a --for-each-cgroup inner,/ --per-socket -e cycles,instructions sleep 0.3
step perfmon with_perfmon ferv record -e cycles:u -p $outside -o out/perfmon.data sleep 0.05
step perfmon-doctor with_perfmon ferv doctor --json
mkdir -p /etc && echo someone:x:65534:65534::/:/bin/sh >>/etc/passwd
/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups ./chain 100000 &
until grep -q chain /proc/$!/comm; do sleep 0.01; done
echo $outside $inside $! >out/chains
step user-root ferv record -e cpu-clock -u 0 -o out/user-root.data sleep 0.2
step user ferv record -e cpu-clock -u 65534 -o out/user.data sleep 0.2
step user-named ferv stat --per-thread -e task-clock --uid someone --process '^chain$' sleep 0.05
step user-own as_user ferv stat --per-thread -e task-clock -u 65534 --process '^chain$' sleep 0.05
step user-other as_user ferv stat -u 0 true
step user-idle ferv stat -u 12345 true
kill $outside $inside $!

for level in -1 0 1 2 3 4; do
    set_kernel perf_event_paranoid $level
    step "own$level" as_user ferv stat -j -e instructions,cs ./counted sleeps 50
    step "all$level" as_user ferv stat -a true
    step "doctor$level" as_user ferv doctor --json
done
step perfmon4 with_perfmon ferv doctor --json

# Counters must not change hands during this one. It is last, as the timer keeps so long a wait.
echo 100000 >/sys/bus/event_source/devices/armv8_pmuv3/perf_event_mux_interval_ms
step short ferv stat -j -e $twelve,cycles:u ./counted loop 1
