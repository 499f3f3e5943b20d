import { execFile } from 'node:child_process';
import { invalidRequest } from '#api/error';

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;

export interface Ran {
  ok: boolean;
  stdout: string;
  stderr: string;
}

/** Runs one of the operator's own OpenSSH programs, for an answer that needs no connection. */
export function runOpenSsh(
  program: 'ssh' | 'ssh-keygen',
  args: string[],
  env: NodeJS.ProcessEnv = {},
): Promise<Ran> {
  const options = {
    timeout: TIMEOUT_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
    env: { ...process.env, ...env },
  };
  return new Promise((resolve, reject) => {
    execFile(program, args, options, (error, stdout, stderr) => {
      if (!error || typeof error.code === 'number') return resolve({ ok: !error, stdout, stderr });
      const cause = error.killed ? `no answer in ${TIMEOUT_MS / 1000} s` : error.code;
      reject(
        invalidRequest(
          `Cannot run ${program} to look the alias up (${cause}).`,
          "Install OpenSSH's client, or give a name and an address with its port, such as user@host:22.",
        ),
      );
    });
  });
}
