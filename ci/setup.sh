# shellcheck shell=bash
# What ci/stage needs before it can run: a virtual environment, and an OpenCL device that works.

say() { echo "ci/stage: $*" >&2; }

# Install Debian packages that are missing. Without root on Debian, print the command and fail.
install_packages() {
  local name missing=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  if [[ $(id -u) == 0 ]] && command -v apt-get >/dev/null; then
    say "installing ${missing[*]}"
    apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  else
    say "run this, or your system's equivalent, and try again:"
    echo "    sudo apt-get install ${missing[*]}" >&2
    return 1
  fi
}

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  say "Python 3.11 or later is needed; set PYTHON to one"
  return 1
}

# The stamp holds what .venv was made from, so an unchanged checkout starts at once.
set_up_python() {
  local python stamp
  stamp=$({ pwd; cat pyproject.toml ci/constraints.txt; } | cksum)
  if [[ $(cat .venv/stamp 2>/dev/null) != "$stamp" ]] || ! .venv/bin/python -c '' 2>/dev/null; then
    if ! .venv/bin/pip --version >/dev/null 2>&1; then
      python=$(find_python)
      "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
      say "making .venv"
      "$python" -m venv --clear .venv
    fi
    say "installing the pinned versions"
    .venv/bin/pip install --quiet --constraint ci/constraints.txt --editable '.[dev,pocl,oclgrind]'
    rm -f .venv/device-works
    echo "$stamp" >.venv/stamp
  fi
  export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
}

# The PoCL wheel is for x86-64 only, needs a linker, and does not know the newest processors.
set_up_device() {
  local report
  [[ -e .venv/device-works ]] && return
  if ! report=$(kernward doctor --device default 2>&1); then
    # The system's PoCL mends neither a GPU nor a plugin. pytest reports those.
    grep -Eq '^failed +(devices:|device .*\(PoCL )' <<<"$report" || return 0
    echo "$report" >&2
    say "falling back to the system's PoCL"
    install_packages pocl-opencl-icd gcc libc6-dev
    pip uninstall --quiet --yes pocl-binary-distribution
    kernward doctor --device default >&2
  fi
  touch .venv/device-works
}

# A second environment, in which each dependency is at the bound that pyproject.toml gives it.
set_up_lowest() {
  local venv=$PWD/.venv/lowest extras
  if ! cmp -s .venv/stamp "$venv/stamp"; then
    say "installing the lowest declared versions"
    python -m venv --clear "$venv"
    sed -n '/^dependencies/,/^]/s/.*"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >"$venv/bounds.txt"
    # The wheel is gone from .venv if it does not work on this machine.
    pip show --quiet pocl-binary-distribution 2>/dev/null && extras=pocl || extras=
    "$venv/bin/pip" install --quiet --constraint "$venv/bounds.txt" --editable ".${extras:+[$extras]}" \
      hypothesis psutil pytest-rerunfailures pytest-timeout
    cp .venv/stamp "$venv/stamp"
  fi
  export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
}
