# Tries what a deploy or restart will need. TARGET is empty when no file is to be installed.

if [ -n "$TARGET" ]; then
  probe=$(existing_above "$TARGET").evener-probe-$$
  if ! problem=$({ printf '#!/bin/sh\n' | LC_ALL=C cat >"$probe"; } 2>&1); then
    report unwritable "$problem"
  elif ! { chmod 700 "$probe" && "$probe"; } 2>/dev/null; then
    report noexec yes
  fi
  rm -f "$probe"

  report missing_interpreter "$(missing_for_line "$FIRST_LINE")"
fi

# systemd cannot be asked what it would allow, so this asks for something that changes nothing.
if [ "$SUPERVISOR" = system ]; then
  if [ "$(service_pid)" = 0 ]; then verb=reset-failed; else verb=start; fi
  problem=$(systemctl_in system "$verb" -- "$SERVICE" 2>&1) || report denied "$problem"
fi
if [ "$SUPERVISOR" = user ]; then report_lingering; fi
