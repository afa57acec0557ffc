#!/usr/bin/env bash
# Runs a command in a virtual environment that has integrations/python, its checkers and the newest Snakemake.
# The environment is $ALLOT_VENV, or build/venv. It is renewed daily, and when the package changes.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
package=$root/integrations/python
venv=${ALLOT_VENV:-$root/build/venv}
stamp="$(date +%F) $(cat "$package"/pyproject.toml "$package"/src/*/*.py | cksum)"

mkdir -p "$venv"
(
  flock 9
  [ "$(cat "$venv/stamp" 2>/dev/null)" = "$stamp" ] && exit
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check --upgrade snakemake "$package[dev]" >&2
  echo "$stamp" >"$venv/stamp"
) 9>"$venv/lock"

export PATH=$venv/bin:$PATH RUFF_CACHE_DIR=$venv/cache/ruff MYPY_CACHE_DIR=$venv/cache/mypy
exec "$@"
