import { readdir, readFile } from 'node:fs/promises';

/** Empty for a process that has gone. */
const readOf = (pid: number | string, file: string): Promise<string> =>
  readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');

export async function commandOf(pid: number | string): Promise<string> {
  return (await readOf(pid, 'cmdline')).replaceAll('\0', ' ').trim();
}

/** The command lines of what runs on the host with this home. */
export async function commandsIn(home: string): Promise<string[]> {
  const commands = [];
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    if ((await readOf(pid, 'environ')).split('\0').includes(`HOME=${home}`))
      commands.push(await commandOf(pid));
  }
  return commands.filter(Boolean);
}
