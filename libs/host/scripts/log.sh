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

log_file() {
  if [ "$SUPERVISOR" = launchd ]; then
    file=$(launchctl print "$(launchd_target "$SERVICE")" 2>/dev/null | sed -n 's/^.stderr path = //p')
  else
    file=$(readlink "/proc/${HUB_PID:-none}/fd/2")
  fi
  if [ -f "$file" ]; then printf '%s' "$file"; else printf '%s' "$STATE/hub.log"; fi
}

# Prints the last $1 lines, and with a second argument those that follow.
read_log() {
  case $SUPERVISOR in
    user) journalctl --user-unit "$SERVICE" -q --no-pager -o cat -n "$1" ${2:+-f} ;;
    system) journalctl --unit "$SERVICE" -q --no-pager -o cat -n "$1" ${2:+-f} ;;
    *) tail -n "$1" ${2:+-F} "$(log_file)" 2>/dev/null ;;
  esac </dev/null | without_token
}
