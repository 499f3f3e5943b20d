# Writes the service's definition, DEFINITION, and enables it. The running hub is not touched.

lock_behind_fence
if is_linux; then
  file=$OWN_UNIT
  problem=$(systemctl_in user list-units --no-legend 2>&1) ||
    fail host_command_failed "this user has no systemd manager ($problem)"
else
  file=$OWN_AGENT
fi
if [ -f "$file" ] && ! grep -q 'Written by Drover' "$file"; then
  fail host_command_failed "$file exists, and Drover did not write it"
fi
read_login
use_new_login
: >"$STATE/search-path"
problem=$({ printf '%s' "$SERVICE_LOGIN" | cat >"$STATE/load-login.sh"; } 2>&1) || fail host_command_failed "$problem"
problem=$({ mkdir -p "${file%/*}" && printf '%s' "$DEFINITION" | cat >"$file.new" && mv -f "$file.new" "$file"; } 2>&1) ||
  fail host_command_failed "$problem"
if is_linux; then
  problem=$({ systemctl_in user daemon-reload && systemctl_in user enable evener-hub.service; } 2>&1) ||
    fail host_command_failed "$problem"
  report_lingering
fi
report file "$file"
