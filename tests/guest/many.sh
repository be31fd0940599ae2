#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

query="with recursive n(i) as (select 1 union all select i + 1 from n limit 40000)
       select max(length(printf('%d %x', i, i * i)) + unicode(upper(hex(i)))) from n"
# The emulator runs one CPU at a time, and a busy one holds up all with higher numbers. So ferv's
# threads share the first, where the kernel gives them turns, and the target has the last.
last=$(($(nproc) - 1))
usual_user() {
    as_user taskset -c 0 /usr/bin/prlimit --memlock=8388608 "$@"
}
step record usual_user ferv record -g -o out/record.data taskset -c "$last" sqlite3 :memory: "$query"
step run usual_user ferv run -o out/run.data taskset -c "$last" sqlite3 :memory: "$query"
step doctor usual_user ferv doctor --json

[ "$last" -lt 16 ] || exit 0

# An event on each CPU for each of these threads would take more memory than ferv allows here.
mkfifo /tmp/go
usual_user taskset -c "$last" ./crowd 2200 4000000 <>/tmp/go >/tmp/said &
until [ -s /tmp/said ]; do sleep 0.1; done
crowd=$(pidof crowd)
step crowd-refused usual_user ferv record -g -p "$crowd" -o out/refused.data true
step crowd taskset -c 0 ferv record -g -e cpu-clock:u -p "$crowd" -o out/crowd.data \
    sh -c './chain 20; echo >/tmp/go; exec sleep 60'
cp /tmp/said out/crowd.said
