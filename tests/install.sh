#!/bin/sh
# Installs a wheel or a git URL in a clean environment outside the checkout, and runs the main job there.
set -eu
log=$(realpath "$(dirname "$0")/../fixtures/visits.csv")
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
python3 -m venv "$place/env"
"$place/env/bin/pip" install --quiet "$1"
cd "$place"
env/bin/segmill run "$log" -o command --quiet
env/bin/python -c 'import sys, pandas, segmill; segmill.run(pandas.read_csv(sys.argv[1]), "package", quiet=True)' "$log"
cmp command/segments.csv package/segments.csv
