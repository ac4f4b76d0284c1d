#!/usr/bin/env bash
# Runs the tests that cross languages, against the libraries that `make test` has installed.
set -euo pipefail

cd "$(dirname "$0")/.."
if python=$(scripts/tool.sh python-test); then
  "$python/pytest" -q -rs --numprocesses=2 --dist=loadfile --no-loadscope-reorder tests "$@"
else
  echo "Left out for want of Python: the tests of C, C++ and the command" >&2
  [ -z "${CI:-}" ]
fi
