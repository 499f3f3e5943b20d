# systemd and launchd. SUPERVISOR is "user", "system" or "launchd", and SERVICE its name for the hub.

OWN_UNIT=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/evener-hub.service
OWN_AGENT=$HOME/Library/LaunchAgents/drover.evener-hub.plist

systemctl_in() (
  scope=$1 verb=$2
  shift
  if [ "$scope" = user ]; then set -- --user "$@"; fi
  case $verb in start | stop | restart) seconds=${STOP_SECONDS:-20} ;; *) seconds=20 ;; esac
  export LC_ALL=C XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(own_uid)}"
  within "$seconds" systemctl --no-ask-password "$@" </dev/null
)

# Prints where an agent is loaded. The gui domain exists only while its user is logged in at the screen.
launchd_target() {
  for domain in user gui; do
    launchctl print "$domain/$(id -u)/$1" >/dev/null 2>&1 && break
  done
  printf '%s/%s/%s' "$domain" "$(id -u)" "$1"
}

# Loads Drover's agent. Sets unloaded if there is no domain that takes it.
load_own_agent() {
  if launchctl print "gui/$(id -u)" >/dev/null 2>&1; then
    problem=$(launchctl bootstrap "gui/$(id -u)" "$OWN_AGENT" 2>&1) ||
      fail hub_launch_failed "launchctl bootstrap failed: $problem"
    return
  fi
  # A copy, since an agent that is limited to the background has no keychain even at the screen.
  sed 's|<key>Label</key>|<key>LimitLoadToSessionType</key><string>Background</string>\
  &|' "$OWN_AGENT" >"$STATE/background.plist" &&
    launchctl bootstrap "user/$(id -u)" "$STATE/background.plist" || unloaded=yes
}

control_agent() {
  agent=$(launchd_target "$SERVICE")
  # A login at the screen has loaded the agent a second time, and that one takes over.
  if [ "${agent%%/*}" = user ] && launchctl print "gui/${agent#*/}" >/dev/null 2>&1; then
    launchctl bootout "$agent"
    agent=gui/${agent#*/}
  fi
  if [ "$1" = stop ]; then
    launchctl bootout "$agent"
  elif launchctl print "$agent" >/dev/null 2>&1; then
    # Its exit status is no guide; the health check that follows is.
    launchctl kickstart -k "$agent"
  else
    load_own_agent
  fi
}

# Prints 0 when the service has no process.
service_pid() {
  if [ "$SUPERVISOR" = launchd ]; then
    pid=$(launchctl print "$(launchd_target "$SERVICE")" 2>/dev/null | sed -n 's/^.pid = //p')
  else
    pid=$(systemctl_in "$SUPERVISOR" show -p MainPID -- "$SERVICE" | sed -n 's/^MainPID=//p')
  fi
  printf '%s' "${pid:-0}"
}

# start, restart or stop.
control_service() {
  if [ "$SUPERVISOR" = launchd ]; then
    control_agent "$1"
    return
  fi
  # A release that kept dying has used up the unit's start limit.
  systemctl_in "$SUPERVISOR" reset-failed -- "$SERVICE" >/dev/null 2>&1
  problem=$(systemctl_in "$SUPERVISOR" "$1" -- "$SERVICE" 2>&1) ||
    fail hub_launch_failed "systemctl $1 $SERVICE failed: ${problem:-it did not finish within $STOP_SECONDS s}"
}

# Prints column $1 where it has both words.
named_as_hubs() { awk -v n="$1" 'tolower($n) ~ /evener/ && tolower($n) ~ /hub/ { print $n }'; }

service_cgroup() {
  contents_of "/proc/${1:-none}/cgroup" | while IFS=: read -r hierarchy controllers path; do
    case $hierarchy:$controllers:$path in 0:*.service | *:name=systemd:*.service) echo "$path" && break ;; esac
  done
}

# Reports every service that might own the hub, whose pid is $1 if it runs.
report_services() {
  count=0
  if is_linux && has systemctl; then
    cgroup=$(service_cgroup "$1")
    report cgroup_unit "${cgroup##*/}"
    report logind "$(briefly loginctl show-session -p KillUserProcesses 2>/dev/null </dev/null)"
    for scope in user system; do
      if ! units=$(systemctl_in "$scope" list-units --type=service --all --no-legend --plain 2>&1); then
        report "denied_$scope" "$units"
        continue
      fi
      units=$(printf '%s\n' "$units" | named_as_hubs 1)
      if [ "$scope" = user ] && [ -f "$OWN_UNIT" ]; then units="$units evener-hub.service"; fi
      # shellcheck disable=SC2086
      for unit in $(printf '%s\n' $units ${cgroup##*/} | sort -u | head -n 20); do
        report "service_$((count += 1))_$scope" "$(systemctl_in "$scope" show \
          -p Id,MainPID,User,ExecStart,KillMode,UnitFileState -- "$unit" 2>&1)"
      done
    done
  elif has launchctl; then
    # The list is of one domain only.
    for label in $({ launchctl list && echo '- - drover.evener-hub'; } | named_as_hubs 3 | sort -u | head -n 20); do
      report "service_$((count += 1))_launchd" "$(launchctl print "$(launchd_target "$label")" 2>&1)"
    done
    if [ -f "$OWN_AGENT" ]; then report own_agent yes; fi
  fi
}

report_lingering() {
  if has loginctl; then report linger "$(loginctl show-user "$(id -u)" -p Linger 2>/dev/null)"; fi
}
