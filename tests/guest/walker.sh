#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

walk() {
    name=$1
    shift
    step "$name" ferv record -g -v --unwind kernel -o "out/$name.data" "$@"
}

walk towering -e cycles:u -F 300 ./towering 300 400
walk signed -e cycles:u ./chain-signed 150
walk signal -e cycles:u ./shapes signal 150
walk tiny -e cycles:u -F 4000 ./shapes tiny 100
walk syscalls -e cpu-clock -F 500 /usr/bin/sqlite3 /tmp/db 'create table t(a); pragma cache_size=1;
    with recursive n(i) as (select 1 union all select i + 1 from n limit 4000)
    insert into t select zeroblob(3000) from n'
walk switches -e context-switches -c 1 ./counted sleeps 600
step capabilities as_user --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon \
    ferv record -g -v -a -e cycles:u -o out/capabilities.data ./chain 600
