#!/usr/bin/env bash
# Fuzzes the readers: run.sh SECONDS [TARGET...]. It needs cargo-fuzz, and works on stable Rust.
set -euo pipefail
cd "$(dirname "$0")"
seconds=$1
shift
[ $# -gt 0 ] || set -- tables json servers lists matrices
work=$(realpath -m ../target/fuzz)
if [ -z "${SKIP_BUILD:-}" ]; then
    cp ../Cargo.lock .
    cp manifest.toml Cargo.toml
    cargo fuzz build --fuzz-dir . --sanitizer none --debug-assertions --release --codegen-units 16 --target-dir "$work" readers
fi

for target in "$@"; do
    corpus=$work/corpus/$target
    mkdir -p "$corpus"
    # The first byte picks the format and the flags.
    for sample in ../fixtures/samples/* ../fixtures/*.npz; do
        for choice in $(seq 0 31); do
            { printf '%b' "\\0$(printf %o "$choice")"; cat "$sample"; } >"$corpus/$(basename "$sample")-$choice"
        done
    done
    SEGMILL_FUZZ=$target RAYON_NUM_THREADS=1 "$work"/*/release/readers "$corpus" \
        -max_total_time="$seconds" -max_len=4096 -timeout=10 -artifact_prefix="$work/$target-" 2>&1 | tail -n 25
done
