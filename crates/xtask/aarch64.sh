#!/bin/sh
# Builds Volley for AArch64 and runs its tests under qemu-user: `cargo xtask aarch64 [ARGUMENTS OF CARGO TEST]`.
# It is root of its own user and mount namespaces, so only its own programs are handed to qemu.
set -eu
xtask=$1 folder=$PWD/target/aarch64 triple=aarch64-unknown-linux-gnu
shift

mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
# An ELF header of 64 bits whose machine is 183. The flag P keeps a program's name.
printf %s ':aarch64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:' \
    '\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff:' \
    "$(command -v qemu-aarch64-static):P" >"$folder/rule"
cat "$folder/rule" >/proc/sys/fs/binfmt_misc/register

mkdir -p "$folder/bin"
ln -sf "$(command -v aarch64-linux-gnu-gcc)" "$folder/bin/cc"
export "CARGO_TARGET_$(uname -m | tr a-z A-Z)_UNKNOWN_LINUX_GNU_LINKER=gcc"
export PATH="$folder/bin:$PATH" CARGO_TARGET_DIR="$folder" CARGO_BUILD_TARGET=$triple
# The emulator's signing of pointers would take most of the time.
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_CPU=neoverse-n1 VOLLEY_TEST_PREFIX="$folder/prefix"

"$xtask" install --profile dev --prefix "$VOLLEY_TEST_PREFIX"
[ $# = 0 ] || exec cargo test "$@"
cargo test --no-fail-fast -p volley-datatype -p volley-transport -p volley-engine --lib --tests
# Gigabytes take too long, and there is no second user. qemu 7.2 cuts TCP_INFO short, and ignores MADV_REMOVE.
cargo test -p volley-tests --test programs -- --exact --skip coll::huge --skip p2p::large_count --skip io::errors \
    --skip network::faults --skip rma::windows
