# Ends the script that began as PID at BIRTH, and waits until it is gone.

waited=0
while [ "$(birth_of "$PID")" = "$BIRTH" ]; do
  [ "$((waited += 1))" -lt 50 ] || fail host_command_failed "pid $PID does not end"
  end_script "$PID"
  sleep 0.1
done
