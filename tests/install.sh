#!/usr/bin/env bash
# Installs the committed code, without extras, from a wheel and from a git URL, and runs the demo with each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m pip wheel --quiet --no-deps "git+file://$checkout"
for source in "$scratch"/*.whl "git+file://$checkout"; do
  rm -rf environment demo
  "${PYTHON:-python3}" -m venv environment
  environment/bin/pip install --quiet "$source"
  environment/bin/aqa-pipeline demo demo
  echo "The demo ran from $source"
done
