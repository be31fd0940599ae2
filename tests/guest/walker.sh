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
