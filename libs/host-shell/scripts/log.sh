# Reading a hub's log. Its token is taken out here, so that it never crosses SSH.

without_token() {
  token=$(cat "$(state_root)/auth-token" 2>/dev/null)
  while IFS= read -r line || [ -n "$line" ]; do
    while [ "${#token}" -ge 8 ]; do
      case $line in *"$token"*) line="${line%%"$token"*}[gone]${line#*"$token"}" ;; *) break ;; esac
    done
    printf '%s\n' "$line"
  done
}

hub_output() { readlink "/proc/${HUB_PID:-none}/fd/$1"; }

# Fails if the log is in systemd's journal.
log_file() {
  if [ "$SUPERVISOR" = launchd ]; then
    file=$(launchctl print "$(launchd_target "$SERVICE")" 2>/dev/null | sed -n 's/^.stderr path = //p')
  else
    file=$(hub_output 2)
    [ -f "$file" ] || file=$(hub_output 1)
  fi
  if [ ! -f "$file" ]; then
    case $SUPERVISOR in user | system) return 1 ;; esac
    file=$STATE/hub.log
  fi
  printf '%s' "$file"
}

# Prints the last $1 lines, and with a second argument those that follow.
read_log() {
  if file=$(log_file); then
    tail -n "$1" ${2:+-F} "$file" 2>/dev/null
  elif [ "$SUPERVISOR" = user ]; then
    journalctl --user-unit "$SERVICE" -q --no-pager -o cat -n "$1" ${2:+-f}
  else
    journalctl --unit "$SERVICE" -q --no-pager -o cat -n "$1" ${2:+-f}
  fi </dev/null | without_token
}
