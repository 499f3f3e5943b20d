# How the hub started under KEY is doing.

pid=$(cat "$STATE/journal/$KEY" 2>/dev/null) && birth_of "$pid" >/dev/null && report alive yes
report endpoint "$(ask_endpoint)"
report log "$(tail -c 2048 "$STATE/hub.log" 2>/dev/null)"
