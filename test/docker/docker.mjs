// The `docker` command of the stand-in. The test does the work, and may hand back a command to run.
import { spawnSync } from 'node:child_process';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';

const request = JSON.stringify({ args: process.argv.slice(2), env: process.env });
const { error, command } = await json(connect(process.env.STAND_IN_SOCKET).end(request));
if (error) console.error(error);
if (command) {
  process.exitCode = spawnSync(command[0], command.slice(1), { stdio: 'inherit' }).status ?? 1;
} else {
  process.exitCode = error ? 1 : 0;
}
