# shellcheck shell=bash
# What the scripts share: installing what is lacking, and building. Nothing here reads standard
# input or writes to standard output, and nothing is said when there is nothing to do.

checkout=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Debian's packages. COMMAND=PACKAGE is satisfied by that command, wherever it came from.
# List none that brings a daemon: see unpack_server.
weir_packages=(
    gcc libc6-dev cmake ninja-build pkgconf check
    libc-ares-dev libevent-dev libexpat1-dev libidn2-dev libmnl-dev libnftables-dev libnghttp2-dev
    libpcap-dev libpsl-dev libseccomp-dev libssl-dev libyajl-dev libyaml-dev libzip-dev node-llhttp
    libarchive-dev libbz2-dev liblzma-dev libzstd-dev zlib1g-dev ca-certificates
    qemu-system-x86 squashfs-tools binutils lz4
)
test_packages=(
    dnsmasq-base e2fsprogs iproute2 netbase nftables openssl
    curl git jq node=nodejs npm=npm python3-hpack python3-oauthlib python3-pip python3-pytest sqop
    python3-jsonschema python3-yaml tinyproxy-bin tshark zstd
)

# npm's packages: the lab's registry, and what it serves. What Verdaccio depends on is pinned by date.
verdaccio=(verdaccio@6.0.5 --before=2025-02-01)
served_packages=(
    @sindresorhus/slugify@2.2.1 @sindresorhus/transliterate@1.6.0 escape-string-regexp@5.0.0
)

# For the tests of real clients. The libraries are those of the servers that are only unpacked.
client_packages=(
    cargo golang-go default-jdk-headless musl-tools openssh-client postgresql-client-15 wget
    python3-grpcio python3-requests python3-websockets libicu72 libwrap0 libxml2 tzdata
)
npm_clients=(pnpm@9.15.4 yarn@1.22.22 @yarnpkg/cli-dist@4.6.0)

say() {
    echo "${0##*/}: $*" >&2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" </dev/null 2>&1) && return
    echo "$output" >&2
    return 1
}

apt_get() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -o DPkg::Lock::Timeout=300 --yes "$@"
}

# For a command that needs apt's lists, which a new host lacks and an old one has outgrown.
with_package_lists() {
    quietly "$@" 2>/dev/null || { apt_get update && quietly "$@"; }
}

install_packages() {
    local installed entry lacking=()
    installed=$(dpkg-query --show --showformat='<${db:Status-Status} ${Package}>' "${@#*=}" \
        2>/dev/null) || true
    for entry; do
        [[ $entry == *=* ]] && command -v "${entry%=*}" >/dev/null && continue
        [[ $installed == *"<installed ${entry#*=}>"* ]] || lacking+=("${entry#*=}")
    done
    ((${#lacking[@]} > 0)) || return 0
    say "installing ${lacking[*]}"
    apt_get update
    apt_get install --no-install-recommends --no-remove "${lacking[@]}"
}

# unpack PACKAGE FILE: puts the package's files in build/tools, unless FILE is there.
unpack() (
    [[ -e $checkout/build/tools/$2 ]] && return
    say "unpacking $1"
    mkdir -p "$checkout/build/tools"
    cd "$checkout/build/tools" || return
    with_package_lists apt-get download "$1"
    dpkg-deb --extract "$1"_*.deb .
    rm "$1"_*.deb
)

# A server's package would start it and enable it at boot, so it is only unpacked.
unpack_server() {
    PATH=$PATH:/usr/sbin command -v "$1" >/dev/null || unpack "$1" "usr/sbin/$1"
}

fetch_npm_packages() (
    local folder=$checkout/build/npm wanted="${verdaccio[*]} ${served_packages[*]}"
    [[ -f $folder/fetched && $(<"$folder/fetched") == "$wanted" ]] && return
    say "fetching Verdaccio and the packages that it serves"
    rm -rf "$folder"
    mkdir -p "$folder"
    cd "$folder" || return
    quietly npm install --prefix . --ignore-scripts --no-audit --no-fund "${verdaccio[@]}"
    quietly npm pack "${served_packages[@]}"
    echo "$wanted" >fetched
)

# fetch_npm_tools NAME PACKAGE...: installs npm's packages in build/tools/NAME.
fetch_npm_tools() {
    local folder=$checkout/build/tools/$1
    shift
    [[ -f $folder/fetched && $(<"$folder/fetched") == "$*" ]] && return
    say "fetching $*"
    quietly npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund "$@" || return
    echo "$*" >"$folder/fetched"
}

fetch_typescript() {
    fetch_npm_tools typescript typescript@5.7.2 @types/node@20.17.10
}

fetch_npm_clients() {
    local folder=$checkout/build/npm-clients
    [[ -f $folder/fetched && $(<"$folder/fetched") == "${npm_clients[*]}" ]] && return
    say "fetching ${npm_clients[*]}"
    quietly npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund "${npm_clients[@]}"
    echo "${npm_clients[*]}" >"$folder/fetched"
}

# configure FOLDER CMAKE_OPTION...
configure() {
    [[ -f $checkout/$1/build.ninja ]] && return
    say "building in $1"
    quietly cmake -S "$checkout" -B "$checkout/$1" -G Ninja "${@:2}"
}

# build FOLDER TARGET
build() {
    quietly flock "$checkout/$1" ninja -C "$checkout/$1" "$2"
}

prepare_weir() {
    install_packages "${weir_packages[@]}"
    if [[ $checkout/scripts/fetch-kernel -nt $checkout/build/guest/version ]]; then
        say "unpacking the guest's kernel"
        with_package_lists "$checkout/scripts/fetch-kernel" "$checkout/build/guest"
    fi
    configure build
    build build weir
}

configure_fuzzers() {
    install_packages "${weir_packages[@]}" clang libclang-rt-dev
    configure build/fuzz -DWEIR_FUZZ=ON -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_RELWITHDEBINFO=-g1
}

prepare_lint() {
    install_packages "${weir_packages[@]}" clang-format clang-tidy flake8 git mypy shellcheck npm=npm
    fetch_typescript
    configure build
}

prepare_lab() {
    install_packages "${test_packages[@]}"
    unpack_server nginx
    fetch_npm_packages
}

prepare_clients() {
    command -v micromamba >/dev/null || {
        say "the tests need micromamba; put it on the PATH"
        return 1
    }
    install_packages "${client_packages[@]}"
    unpack openssh-server usr/sbin/sshd
    unpack postgresql-15 usr/lib/postgresql/15/bin/postgres
    unpack busybox bin/busybox # installing it would rebuild the host's initramfs
    fetch_npm_clients
    local needs
    for needs in "$checkout"/tests/tools/*.sh; do
        [[ -e $needs ]] || continue
        # shellcheck source=/dev/null
        source "$needs"
    done
}

# in_lab [NAME=VALUE]... COMMAND..., under the LAB_NAME=VALUE settings in `lab_caps`.
lab_caps=()
in_lab() {
    as_root env "PATH=$PATH" "${lab_caps[@]}"  "$checkout/tests/lab/lab" env "$@"
}
