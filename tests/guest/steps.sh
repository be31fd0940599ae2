# shellcheck shell=sh
# For the scripts that run in the ARM64 guest. tests/e2e/guest.py reads what they leave in out/.
PATH=$PWD:$PATH
chmod 777 . out

# step NAME COMMAND...
step() {
    name=$1
    shift
    "$@" >"out/$name.out" 2>"out/$name.err"
    echo $? >"out/$name.status"
}

as_user() {
    /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

set_kernel() {
    echo "$2" >"/proc/sys/kernel/$1"
}
