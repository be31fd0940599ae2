#!/bin/sh
# shellcheck source=tests/guest/steps.sh
. ./steps.sh

# On one CPU, ferv reads in time only if it goes first.
/usr/bin/chrt --fifo -p 1 $$
export LD_LIBRARY_PATH="$PWD/vm"
java="/usr/lib/jvm/default-java/bin/java -XX:-UsePerfData -cp vm"

# record NAME PREFIX COMMAND...
record() {
    name=$1 prefix=$2
    shift 2
    step "$name" "$prefix" ferv record -g -e cpu-clock:u -c 300000 -o "out/$name.data" /usr/bin/chrt --other 0 "$@"
}

# shellcheck disable=SC2086 # $java has several words
{
    record java-split as_user $java Split 1500
    record java-lambda env $java -Xint Shapes lambda 700
    record java-streams env $java Shapes streams 600
    step java-locks ferv run -o out/java-locks.data /usr/bin/chrt --other 0 $java Locks monitor 150
}
record node-split as_user node vm/split.mjs 1500
record node-match env node vm/shapes.cjs match 100
