# Stops the hub, through its supervisor if it has one.

lock_behind_fence
if [ -n "$SUPERVISOR" ] && [ "$(service_pid)" != 0 ]; then control_service stop; fi
if seen_hub_is_running; then stop_hub "$HUB_PID"; fi
