# shellcheck shell=bash
# What the launcher's test scripts share. Each defines functions named test_*, and ends by calling run_tests "$@",
# which runs those named, or all, each in an empty folder of its own.
set -u
export LC_ALL=C
mpirun=$BUILD_DIR/launcher/mpirun
export scenes=$BUILD_DIR/tests/launcher/scenes pmix_client=$BUILD_DIR/tests/launcher/pmix-client

fail() {
  echo "$*"
  tail -n 40 out err 2> /dev/null | cut -c 1-300
  exit 1
}

skip() {
  echo "$*"
  exit 77
}

# expect STATUS COMMAND...: leaves what it prints in the files out and err.
expect() {
  local status=0
  timeout -k 5 "${seconds:-60}" "${@:2}" > out 2> err || status=$?
  [[ $status == "$1" ]] || fail "status $status, not $1, from ${*:2}"
}

runs() { expect 0 "$mpirun" "$@"; }
ends_with() { expect "$1" "$mpirun" "${@:2}"; }
has() { grep -qE -- "$2" "$1" || fail "no '$2' in $1"; }
lacks() { ! grep -qE -- "$2" "$1" || fail "'$2' in $1"; }
is_empty() { [[ ! -s $1 ]] || fail "$1 is not empty"; }
equal() { [[ $1 == "$2" ]] || fail "'$1' is not '$2'"; }
# prints LINE...: the output is these lines, in any order.
prints() { equal "$(sort out)" "$(printf '%s\n' "$@" | sort)"; }
# says PATTERN: standard error has one message, and this is in it.
says() {
  equal "$(grep -c '^weft: ' err)" 1
  has err "$1"
}
refuses() {
  ends_with 1 "${@:2}"
  says "$1"
  is_empty out
}

# eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + ${seconds:-60}))
  until "$@"; do
    ((SECONDS < deadline)) || fail "never true: $*"
    sleep 0.02
  done
}

# start ARGUMENT...: runs mpirun in the background, as process $job, until it prints "ready".
start() {
  : > out
  "$mpirun" "$@" > out 2> err < /dev/null &
  job=$!
  eventually grep -q ready out
}

is_gone() { ! kill -0 "$1" 2> /dev/null; }

finishes_with() {
  local status=0
  eventually is_gone "$job" 2> /dev/null
  wait "$job" 2> /dev/null || status=$?
  job=
  equal "$status" "$1"
}

last_rank_pid() { sed -n 's/^ready //p' out; }

# Ranks, their children and daemons all work in the test's folder, as does the test's own shell.
nothing_is_left() {
  local process
  for process in /proc/[0-9]*; do
    [[ $process != "/proc/$BASHPID" && $process/cwd -ef . ]] && return 1
  done
  return 0
}

leaves_nothing() { nothing_is_left || fail "a process of the job is left"; }

run_tests() {
  local failed=0 ran=0 name top names=("$@")
  top=$(realpath "$(mktemp -d)")
  ((${#names[@]})) || mapfile -t names < <(compgen -A function test_)
  for name in "${names[@]}"; do
    mkdir "$top/$name"
    (
      cd "$top/$name" || exit
      trap '[[ -z ${job:-} ]] || kill -KILL "$job"' EXIT
      "$name"
    ) < /dev/null
    case $? in
      0) echo "ok $name" && ran=1 ;;
      77) echo "skipped $name" ;;
      *) echo "FAILED $name" && failed=1 ;;
    esac
  done
  rm -rf "$top"
  exit $((failed ? 1 : ran ? 0 : 77))
}
