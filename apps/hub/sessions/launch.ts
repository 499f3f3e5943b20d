import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { WireCode, wireError } from '#appwire/errors';
import { logPath } from '#hub/history/session-files';
import { readSmallFile } from '#hub/host/files';
import { DISK_FULL, isOnFullDisk } from '#hub/host/full-disk';
import { withNodeOptionsHidden } from '#hub/host/login-environment';
import type { SessionLink } from './link.ts';

const LAUNCH_TIMEOUT_MS = 20_000;
const DIAL_INTERVAL_MS = 10;
const QUOTED_LOG_LENGTH = 500;

export interface LaunchSettings {
  idleSeconds: number;
  configPath: string;
}

/** Starts a process that shares nothing with the hub, and returns once `dial` reaches it. */
export async function launchSession(
  directory: string,
  { idleSeconds, configPath }: LaunchSettings,
  dial: () => Promise<SessionLink | undefined>,
): Promise<SessionLink> {
  const log = openSync(logPath(directory), 'w', 0o600);
  const args = [__filename, 'session', directory, String(idleSeconds), configPath];
  const child = spawn(process.execPath, args, {
    detached: true,
    env: withNodeOptionsHidden(),
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  child.unref();
  let failure: string | undefined;
  child.on('error', (error) => (failure = error.message));
  child.on('exit', (code, signal) => (failure = `it exited with ${signal ?? `status ${code}`}`));

  const deadline = performance.now() + LAUNCH_TIMEOUT_MS;
  while (failure === undefined && performance.now() < deadline) {
    await sleep(DIAL_INTERVAL_MS);
    const link = await dial();
    if (link) return link;
  }
  child.kill('SIGKILL');
  const why = failure ?? `it was not ready within ${LAUNCH_TIMEOUT_MS / 1000} s`;
  const said = readSmallFile(logPath(directory))?.trim().slice(-QUOTED_LOG_LENGTH) ?? '';
  const cause = isOnFullDisk(directory) ? DISK_FULL : said;
  const message = `cannot start the session's process: ${why}. ${cause}`.trim();
  throw wireError(WireCode.unavailable, 'hubLaunch', message);
}
