# systemd and launchd. SUPERVISOR is "user", "system" or "launchd", and SERVICE its name for the hub.

OWN_UNIT=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/evener-hub.service
OWN_AGENT=$HOME/Library/LaunchAgents/drover.evener-hub.plist

systemctl_in() {
  scope=$1
  shift
  if [ "$scope" = user ]; then set -- --user "$@"; fi
  briefly env LC_ALL=C XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}" \
    systemctl --no-ask-password "$@" </dev/null
}

launchd_target() { printf 'gui/%s/%s' "$(id -u)" "$1"; }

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
  if [ "$SUPERVISOR" != launchd ]; then
    # A release that kept dying has used up the unit's start limit.
    systemctl_in "$SUPERVISOR" reset-failed -- "$SERVICE" >/dev/null 2>&1
    problem=$(systemctl_in "$SUPERVISOR" "$1" -- "$SERVICE" 2>&1) ||
      fail hub_launch_failed "systemctl $1 $SERVICE failed: $problem"
  elif [ "$1" = stop ]; then
    launchctl bootout "$(launchd_target "$SERVICE")"
  elif launchctl print "$(launchd_target "$SERVICE")" >/dev/null 2>&1; then
    # Its exit status is no guide; the health check that follows is.
    launchctl kickstart -k "$(launchd_target "$SERVICE")"
  else
    launchctl bootstrap "gui/$(id -u)" "$OWN_AGENT"
  fi
}

named_as_hubs() { grep -i evener | grep -i hub; }

# Reports every service that might own the hub, whose pid is $1 if it runs.
report_services() {
  count=0
  if is_linux && has systemctl; then
    cgroup=$(sed -n 's/^\(0:\|[0-9]*:name=systemd\)://p' "/proc/${1:-none}/cgroup" 2>/dev/null | grep '\.service$' | head -n 1)
    report cgroup_unit "${cgroup##*/}"
    report logind "$(briefly loginctl show-session -p KillUserProcesses 2>/dev/null </dev/null)"
    for scope in user system; do
      if ! units=$(systemctl_in "$scope" list-units --type=service --all --no-legend --plain 2>&1); then
        report "denied_$scope" "$units"
        continue
      fi
      units=$(printf '%s\n' "$units" | awk '{ print $1 }' | named_as_hubs)
      if [ "$scope" = user ] && [ -f "$OWN_UNIT" ]; then units="$units evener-hub.service"; fi
      # shellcheck disable=SC2086
      for unit in $(printf '%s\n' $units ${cgroup##*/} | sort -u | head -n 20); do
        report "service_$((count += 1))_$scope" "$(systemctl_in "$scope" show \
          -p Id,MainPID,User,ExecStart,KillMode,UnitFileState -- "$unit" 2>&1)"
      done
    done
  elif has launchctl; then
    for label in $(launchctl list | awk '{ print $3 }' | named_as_hubs | head -n 20); do
      report "service_$((count += 1))_launchd" "$(launchctl print "$(launchd_target "$label")" 2>&1)"
    done
    if [ -f "$OWN_AGENT" ]; then report own_agent yes; fi
  fi
}

report_lingering() {
  if has loginctl; then report linger "$(loginctl show-user "$(id -u)" -p Linger 2>/dev/null)"; fi
}
