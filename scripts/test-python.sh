#!/usr/bin/env bash
# Runs the Python package's tests on the wheel in dist/, beside torch, Lightning and Beam.
set -euo pipefail

cd "$(dirname "$0")/.."
if python=$(scripts/tool.sh python-frameworks); then
  # Outside CI, the one test that needs it is left out without it.
  WDS_DISTILGPT2=$(scripts/tool.sh distilgpt2) || [ -z "${CI:-}" ]
  export WDS_DISTILGPT2
  rm -rf build/python
  "$python" -m pip install --quiet --no-index --root-user-action ignore --target build/python dist/libwds-*.whl
  PYTHONPATH=$PWD/build/python:$PWD/tests "$python" -m pytest -q -rs --numprocesses=2 --dist=loadfile python/tests "$@"
else
  echo "Left out for want of PyTorch or Beam: the tests of the Python package" >&2
  [ -z "${CI:-}" ]
fi
