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
walk syscalls -e cpu-clock ./counted calls 600000
walk switches -e context-switches -c 1 ./counted sleeps 600
step capabilities as_user --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon \
    ferv record -g -v -a -e cycles:u -o out/capabilities.data ./chain 600

# interpret LANGUAGE COMMAND...
interpret() {
    language=$1
    shift
    walk "$language" -e cycles:u -c 700000 env LD_PRELOAD="$PWD/hyperbolic" "$@" pairs 250
    # On one CPU, ferv reads in time only if it goes first.
    /usr/bin/chrt --fifo -p 1 $$
    step "$language-user" as_user ferv record -g -e cpu-clock:u -c 1000000 -o "out/$language-user.data" \
        /usr/bin/chrt --other 0 "$@" split 4
    /usr/bin/chrt --other -p 0 $$
}

export PYTHONPATH="$PWD/interpreted" LD_LIBRARY_PATH="$PWD/interpreted"
interpret python python3 -S "$PWD/interpreted/work.py"
interpret php php.default -n "$PWD/interpreted/work.php"
interpret ruby ruby --disable-gems "$PWD/interpreted/work.rb"
