# shellcheck shell=bash
# Installs what the other scripts need, with apt, dnf or pacman, or from conda-forge. Source it, and call
# install_packages or from_conda.

# A row is: group, then the names for apt, dnf and pacman. A dash means there is none, and the tests
# that need it skip, or fail with CI=true.
PACKAGES='
build gcc                      gcc                          gcc
build libc6-dev                glibc-devel                  glibc
build make                     make                         make
build cmake                    cmake                        cmake
build pkgconf                  pkgconf-pkg-config           pkgconf
build libdw-dev                elfutils-devel               libelf
build libelf-dev               elfutils-libelf-devel        -
build libzydis-dev             zydis-devel                  zydis
build libiberty-dev            binutils-devel               binutils
build libzstd-dev              libzstd-devel                zstd
build liblzma-dev              xz-devel                     xz
build libdeflate-dev           libdeflate-devel             libdeflate
build libtraceevent-dev        libtraceevent-devel          libtraceevent
build libbpf-dev               libbpf-devel                 libbpf
build clang                    clang                        clang
build libpfm4-dev              libpfm-devel                 libpfm
build libncurses-dev           ncurses-devel                ncurses
build libcapstone-dev          capstone-devel               capstone
build libcurl4-openssl-dev     libcurl-devel                curl
package dpkg-dev               glibc-static                 -
package llvm                   llvm                         llvm
package file                   -                            -
bench strace                   strace                       strace
bench redis-server             redis                        redis
bench tmux                     tmux                         tmux
bench linux-perf               perf                         perf
bench python3                  python3                      python
bench g++                      gcc-c++                      -
bench sqlite3                  sqlite                       sqlite
bench valgrind                 valgrind                     valgrind
bench heaptrack                heaptrack                    heaptrack
bench postgresql               postgresql-contrib           postgresql
bench time                     time                         time
loads x264                     x264                         x264
loads vpx-tools                libvpx-utils                 libvpx
loads rustc                    rust                         rust
loads chromium                 chromium                     chromium
loads default-jdk-headless     -                            -
runtimes php-cli               php-cli                      php
runtimes php-fpm               php-fpm                      php-fpm
runtimes -                     php-opcache                  -
runtimes ruby                  ruby                         ruby
runtimes ruby-dev              ruby-devel                   -
runtimes python3-dev           python3-devel                -
runtimes python3-numpy         python3-numpy                python-numpy
runtimes nginx                 nginx                        nginx
runtimes wrk                   -                            -
unit  libcmocka-dev            libcmocka-devel              cmocka
unit  -                        libasan                      -
unit  -                        libubsan                     -
unit  -                        libtsan                      -
test  python3-pytest           python3-pytest               python-pytest
test  flake8                   python3-flake8               python-flake8
test  mypy                     python3-mypy                 mypy
test  shellcheck               ShellCheck                   shellcheck
test  libclang-rt-dev          compiler-rt                  compiler-rt
test  libqt5network5           hotspot                      hotspot
test  zstd                     zstd                         -
test  chromium                 chromium                     chromium
test  man-db                   man-db                       man-db
test  zsh                      zsh                          zsh
test  fish                     fish                         fish
test  git                      git                          git
test  clang-format             clang-tools-extra            -
test  clang-tidy               -                            -
test  -                        glibc-static                 -
test  -                        binutils-gold                -
test  lld                      lld                          lld
test  mold                     mold                         mold
test  dwz                      dwz                          -
test  debuginfod               elfutils-debuginfod          debuginfod
test  xz-utils                 xz                           -
test  bzip2                    bzip2                        bzip2
test  lz4                      lz4                          lz4
test  zip                      zip                          zip
test  unzip                    unzip                        unzip
test  musl-tools               musl-gcc                     musl
test  libjemalloc-dev          jemalloc-devel               jemalloc
test  libgoogle-perftools-dev  gperftools-devel             gperftools
test  libmimalloc-dev          mimalloc-devel               mimalloc
test  libboost-context-dev     boost-devel                  boost
test  openssl                  openssl                      openssl
test  procps                   procps-ng                    procps-ng
test  locales                  glibc-locale-source          -
test  golang-go                golang                       go
test  nodejs                   nodejs                       nodejs
npm   npm                      nodejs-npm                   npm
test  default-jdk-headless     java-latest-openjdk-devel    jdk-openjdk
test  rustc                    rust                         rust
test  qemu-system-arm          -                            -
test  cpio                     -                            -
test  binutils-aarch64-linux-gnu -                          -
test  libc6-dev-arm64-cross    -                            -
test  gcc-aarch64-linux-gnu    -                            -
'

# Root's tests run some of what is kept here as another user, who cannot enter root's home.
if ((EUID == 0)); then cache=/var/cache/ferv-tests; else cache=${XDG_CACHE_HOME:-$HOME/.cache}/ferv-tests; fi

is_installed() {
    case $1 in
    apt-get) [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$2" 2>/dev/null) == installed* ]] ;;
    dnf) rpm -q --whatprovides "$2" >/dev/null ;;
    pacman) pacman -T "$2" >/dev/null ;;
    esac
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

web_servers() {
    compgen -G '/etc/init.d/nginx'
    compgen -G '/etc/init.d/php*-fpm'
}

# Debian starts a server as it installs it, and at each boot. The tests start their own.
apt_install() (
    local policy=/usr/sbin/policy-rc.d before server status=0
    before=$(web_servers || true)
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin $policy
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" || status=$?
    for server in $(web_servers || true); do
        [[ $before == *"$server"* ]] || as_root update-rc.d "${server##*/}" disable
    done
    return $status
)

# install_packages GROUP...
install_packages() {
    local managers=(apt-get dnf pacman) column manager='' row name missing=()
    for column in 1 2 3; do
        command -v "${managers[column - 1]}" >/dev/null && manager=${managers[column - 1]} && break
    done
    if [[ -z $manager ]]; then
        echo "found no apt, dnf or pacman: install what scripts/packages.sh lists yourself" >&2
        return 0
    fi
    while read -ra row; do
        name=${row[column]:--}
        [[ $name == - || " $* " != *" ${row[0]} "* ]] || is_installed "$manager" "$name" || missing+=("$name")
    done <<<"$PACKAGES"
    ((${#missing[@]})) || return 0
    echo "installing with $manager: ${missing[*]}" >&2
    case $manager in
    apt-get)
        as_root apt-get update -qq || true # one stale source need not stop the rest
        apt_install "${missing[@]}"
        ;;
    dnf) as_root dnf install -y "${missing[@]}" ;;
    pacman) as_root pacman -S --needed --noconfirm "${missing[@]}" ;;
    esac </dev/null >&2
}

# from_conda NAME PACKAGE...: puts conda-forge's packages in $cache/NAME. Fails without micromamba.
from_conda() (
    [[ ! -e $cache/$1.installed ]] || return 0
    command -v micromamba >/dev/null || return 1
    echo "installing with micromamba: ${*:2}" >&2
    umask 022
    rm -rf "${cache:?}/$1"
    micromamba create -q -y -p "$cache/$1" -c conda-forge "${@:2}" >/dev/null && touch "$cache/$1.installed"
)
