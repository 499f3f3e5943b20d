# How the hub started under KEY is doing.

case $SUPERVISOR in
  '') pid=$(cat "$STATE/journal/$KEY" 2>/dev/null) && birth_of "$pid" >/dev/null ;;
  # launchd may hold a start back for 10 s, and has no state that means it has given up.
  launchd) true ;;
  *) systemctl_in "$SUPERVISOR" show -p ActiveState -- "$SERVICE" | grep -q '=activ' ;;
esac && report alive yes
report endpoint "$(ask_endpoint)"
report log "$(read_log 30 | tail -c 2048)"
