# How the hub started under KEY is doing. OLD_BOOT_ID is that of the hub that it replaces.

is_alive() {
  case $SUPERVISOR in
    '') pid=$(contents_of "$STATE/journal/$KEY") && birth_of "$pid" >/dev/null ;;
    # launchd may hold a start back for 10 s, and has no state that means it has given up.
    launchd) true ;;
    *) systemctl_in "$SUPERVISOR" show -p ActiveState -- "$SERVICE" | grep -q '=activ' ;;
  esac
}

# Each question starts the hub's file, so this first gives the new hub 2 s to write its record.
root=$(configured_root) waited=0
while [ -z "$HUB_IS_LEGACY" ] && [ "$((waited += 1))" -le 20 ]; do
  if [ -s "$root/hub-endpoint.json" ] && ! record_names "$root" "$OLD_BOOT_ID"; then break; fi
  [ -n "$SUPERVISOR" ] || is_alive || break
  sleep 0.1
done

if is_alive; then report alive yes; fi
report endpoint "$(ask_endpoint)"
