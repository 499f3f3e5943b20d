import type { SshHost } from '#embedded/sshd';
import type { TestFleet } from './fleet.ts';
import { putFile } from './machines.ts';

/** Gives the host a `.profile` with these lines. Its PATH stays that of an SSH command. */
export function setProfile(fleet: TestFleet, host: SshHost, lines: string) {
  return putFile(host, '.profile', `PATH='${fleet.dir}/ssh/bin':/usr/bin:/bin\n${lines}\n`);
}

/** What a command prints in a new session. */
export async function outputOn(fleet: TestFleet, host: SshHost, command: string) {
  const rpc = await fleet.rpc();
  const thread = await rpc.startSession(host);
  const { turn } = await rpc.startTurn(thread, command);
  return (await rpc.finishedCommand(thread, turn.id)).output;
}
