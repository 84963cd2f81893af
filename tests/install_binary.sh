#!/usr/bin/env bash
# Installs the last commit outside the checkout, from `cargo package` or by its git URL, and runs the main job.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The dependencies are those of the checkout, and need not be compiled again.
export CARGO_TARGET_DIR=$root/target
# But Cargo takes a git checkout's files for unchanged, and would install an earlier build of segmill itself.
cargo clean --quiet --release --package segmill --manifest-path "$root/Cargo.toml"
cd "$work"
if [ "$1" = package ]; then
    git clone --quiet "$root" clone
    cargo package --quiet --locked --no-verify --manifest-path clone/Cargo.toml --target-dir packed
    tar -xzf packed/package/segmill-*.crate
    cargo install --quiet --locked --root installed --path segmill-*
else
    cargo install --quiet --locked --root installed --git "file://$root"
fi
installed/bin/segmill generate -o log.csv --users 2000
installed/bin/segmill run log.csv -o out
test "$(wc -l <out/segments.csv)" = 2001
