#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

# Long enough that start-up, and the kernel's split of CPU time by ticks, stay well under the 10% of
# unseen kernel time at which ferv warns.
query="with recursive n(i) as (select 1 union all select i + 1 from n limit 100000)
       select max(length(printf('%d %x', i, i * i)) + unicode(upper(hex(i)))) from n"
usual_user() {
    as_user /usr/bin/prlimit --memlock=8388608 "$@"
}

# The emulator runs one CPU at a time, and a busy one can hold up the others for 100 ms. So ferv shares
# one with its target, and goes first there, as it would with an idle CPU to itself.
last=$(($(nproc) - 1))
promptly() {
    taskset -c "$last" /usr/bin/chrt --fifo 1 /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups \
        /usr/bin/prlimit --memlock=8388608 "$@"
}
step record promptly ferv record -g -o out/record.data ./ordinary sqlite3 :memory: "$query"
step run promptly ferv run -o out/run.data ./ordinary sqlite3 :memory: "$query"
step doctor usual_user ferv doctor --json

[ "$last" -lt 16 ] || exit 0

# An event on each CPU for each of these threads would take more memory than ferv allows here.
# The two busy ones take turns with a third, so each needs about 1,000 samples for a steady count.
mkfifo /tmp/go
usual_user taskset -c "$last" ./crowd 2200 80000000 <>/tmp/go >/tmp/said &
until [ -s /tmp/said ]; do sleep 0.1; done
crowd=$(pidof crowd)
step crowd-refused usual_user ferv record -g -p "$crowd" -o out/refused.data true
step crowd taskset -c "$last" /usr/bin/chrt --fifo 1 ferv record -g -e cpu-clock:u -p "$crowd" -o out/crowd.data \
    /usr/bin/chrt --other 0 sh -c './chain 20; echo >/tmp/go; exec sleep 60'
cp /tmp/said out/crowd.said
