# Finding a hub's process, and proving that it is the one to signal.

# Prints the "pid" of the JSON text $1.
pid_in() {
  case $1 in *'"pid":'*) ;; *) return 0 ;; esac
  set -- "${1#*\"pid\":}"
  set -- "${1#"${1%%[! ]*}"}"
  printf '%s' "${1%%[!0-9]*}"
}

config_file() { printf '%s' "${CONFIG_PATH:-${XDG_CONFIG_HOME:-$HOME/.config}/evener/hub.toml}"; }

# Prints a top-level string of hub.toml.
configured() {
  sed -n -e '/^[[:space:]]*\[/q' -e "s/^[[:space:]]*$1[[:space:]]*=[[:space:]]*[\"']\\([^\"']*\\).*/\\1/p" \
    "$(config_file)" 2>/dev/null
}

configured_root() {
  root=${HUB_STATE_ROOT:-$(configured hub_state_root)}
  printf '%s' "${root:-${XDG_STATE_HOME:-$HOME/.local/state}/evener}"
}

state_root() { (cd "$(configured_root)" 2>/dev/null && pwd -P); }

# Whether the runtime record in the state root $1 is that of the hub with the boot id $2.
record_names() {
  case $(contents_of "$1/hub-endpoint.json") in *"\"${2:-none}\""*) return 0 ;; *) return 1 ;; esac
}

# Prints what tells a process from a later one with the same pid. Fails for a dead one.
birth_of() {
  if is_linux; then
    stat=$(contents_of "/proc/$1/stat") && [ -n "$stat" ] || return 1
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    [ "$1" != Z ] && printf '%.8s-%s' "$(contents_of /proc/sys/kernel/random/boot_id)" "${20}"
  else
    stat=$(LC_ALL=C ps -o stat= -o lstart= -p "$1" 2>/dev/null) || return 1
    case $stat in Z*) return 1 ;; esac
    printf '%s' "${stat#* }" | tr -cd 'A-Za-z0-9'
  fi
}

# Ends a script with all that it started, but not a hub, which has left its session and group.
end_script() {
  if is_linux; then
    session=$(sed 's/.*) //' "/proc/$1/stat" | cut -d ' ' -f 4)
    [ "${session:-0}" -gt 1 ] || return
    cat /proc/[0-9]*/stat 2>/dev/null | sed 's/ (.*) / /' | awk -v id="$session" '$5 == id { print $1 }' |
      while read -r member; do kill -s KILL "$member" 2>/dev/null; done
  else
    group=$(ps -o pgid= -p "$1" | tr -d ' ')
    [ "${group:-0}" -gt 1 ] && kill -KILL "-$group"
  fi
}

argv_of() {
  if is_linux; then
    tr '\0' ' ' <"/proc/$1/cmdline"
  else
    # In the C locale, ps disguises every letter outside ASCII.
    printf '%s ' "$(LC_ALL=$(locale -a | grep -iE 'utf-?8' | head -n 1) ps -ww -o command= -p "$1")"
  fi
}

own_uid() {
  is_linux || { id -u; return; }
  contents_of "/proc/$$/status" | while read -r key real _; do [ "$key" != Uid: ] || echo "$real"; done
}

# Not from /proc/PID/status: bash rereads it for each line, and a busy process shifts the lines meanwhile.
# shellcheck disable=SC3067
is_own_process() {
  if is_linux; then [ -O "/proc/$1" ]; else [ "$(ps -o uid= -p "$1")" -eq "$(id -u)" ] 2>/dev/null; fi
}

# Whether this pid is a hub of this user's, and not a bridge or a session. Sets argv.
is_hub() {
  birth_of "$1" >/dev/null && is_own_process "$1" || return 1
  argv=$(argv_of "$1")
  case $argv in *" hub " | *" hub -"*) return 0 ;; *) return 1 ;; esac
}

# Whether the process $1 has the file $2 open. Every sh that Linux has knows -ef.
# shellcheck disable=SC3013
has_open() {
  for descriptor in "/proc/$1/fd/"*; do [ "$descriptor" -ef "$2" ] && return; done
  return 1
}

is_open_on_this_machine() {
  is_linux || { [ -n "$(lsof -t -- "$1" 2>/dev/null)" ] || ! has lsof; return; }
  for process in /proc/[0-9]*; do has_open "${process##*/}" "$1" && return; done
  return 1
}

# /proc/locks names whoever took the lock, which may have been a helper; fdinfo shows who has it.
# shellcheck disable=SC3013
holds_lock() {
  lock=$(state_root)/hub.lock
  if is_linux; then
    for descriptor in "/proc/$1/fd/"*; do
      [ "$descriptor" -ef "$lock" ] || continue
      case $(contents_of "/proc/$1/fdinfo/${descriptor##*/}") in *"${NEWLINE}lock:"*) return 0 ;; esac
    done
    # gVisor shows no locks anywhere, so an open file has to do, as on macOS.
    ! grep -qs . /proc/locks && has_open "$1" "$lock"
    return
  fi
  lsof -t -- "$lock" 2>/dev/null | grep -qx "$1"
}

# A script's argv starts with its interpreter, and a replaced executable shows as deleted.
# It reads the argv that is_hub has set.
runs_binary() {
  target=$(resolve "$BINARY")
  case " $argv" in *" $BINARY hub "* | *" $target hub "*) return ;; esac
  real=$(cd "${target%/*}/" && pwd -P)/${target##*/}
  if is_linux; then
    case $(readlink "/proc/$1/exe") in "$real" | "$real (deleted)") return ;; esac
    script=$(tr '\0' '\n' <"/proc/$1/cmdline" | sed -n 2p)
    case $script in /*) ;; *) script=/proc/$1/cwd/$script ;; esac
    script=$(resolve "$script")
    [ "$(cd "${script%/*}/" 2>/dev/null && pwd -P)/${script##*/}" = "$real" ]
  else
    lsof -a -p "$1" -d txt -Fn 2>/dev/null | grep -qxF -e "n$real" -e "n${real%/*}/.evener-replaced"
  fi
}

# Prints why this pid must not be signalled, or nothing. A legacy hub was found by its port.
objection_to() {
  if ! is_hub "$1"; then
    echo "pid $1 is not a hub of the SSH user's"
  elif [ -z "$HUB_IS_LEGACY" ] && ! holds_lock "$1"; then
    echo "pid $1 does not hold $(state_root)/hub.lock"
  elif [ -z "$ANY_BINARY" ] && ! runs_binary "$1"; then
    printf 'pid %s runs "%.300s", not %s' "$1" "$argv" "$BINARY"
  fi
}

# Prints the pid in the runtime record, if it still holds the lock. The record outlives a crash.
recorded_hub() {
  pid=$(pid_in "$(contents_of "$(configured_root)/hub-endpoint.json")")
  [ -n "$pid" ] && is_hub "$pid" && holds_lock "$pid" && printf '%s' "$pid"
}

# Prints the hub that listens on a TCP port, or "unknown" if something else does. It needs only /proc.
hub_listening_on() {
  sockets=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
    awk -v port="$(printf ':%04X$' "$1")" '$2 ~ port && $4 == "0A" { print "socket:[" $10 "]" }')
  [ -n "$sockets" ] || return 0
  # shellcheck disable=SC2013
  for process in $(grep -ls hub /proc/[0-9]*/cmdline); do
    process=${process%/*}
    for descriptor in "$process/fd/"*; do readlink "$descriptor"; done 2>/dev/null | grep -qxF -e "$sockets" &&
      echo "${process##*/}" && return
  done
  echo unknown
}

# What `hub endpoint` would say, for a build without it. That build is never asked, since it might
# take the unknown word for a request to serve.
legacy_endpoint() {
  listener=${ADDR:-$(configured addr)}
  port=${listener:-9180}
  port=${port##*:}
  # BusyBox's lsof ignores its arguments.
  if has lsof && ! lsof --help 2>&1 | grep -q BusyBox; then
    pid=$(lsof -t -nP "-iTCP:$port" -sTCP:LISTEN 2>/dev/null | head -n 1)
  elif has ss; then
    pid=$(ss -ltnp "sport = :$port" | sed -n 's/.*pid=\([0-9]*\).*/\1/p' | head -n 1)
  elif is_linux; then
    pid=$(hub_listening_on "$port")
  else
    pid=unknown
  fi
  if [ "$pid" = unknown ]; then
    echo '{"state":"unavailable","lacks_tools":true,"reason":"without lsof or ss, what listens on its port is unknown"}'
  elif [ -z "$pid" ]; then
    echo '{"state":"stopped"}'
  else
    printf '{"state":"running","running":{"pid":%s,"boot_id":"%s.%s"}}' "$pid" "$pid" "$(birth_of "$pid")"
  fi
}

ask_endpoint() {
  if [ -n "$HUB_IS_LEGACY" ]; then
    legacy_endpoint
  else
    ask "$BINARY" hub endpoint --json ${CONFIG_PATH:+--config "$CONFIG_PATH"}
  fi
}
