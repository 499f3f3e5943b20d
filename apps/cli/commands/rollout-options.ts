// The options that say what a rollout does, for every command that starts one.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ROLLOUT_DEFAULTS } from '#api/constants';
import type { RolloutSpec } from '#api/rollouts';
import { seconds } from './options.ts';

export interface PaceOptions {
  canary?: number;
  batch?: string;
  maxFailures?: number;
  soak?: number;
  check?: string;
  checkHarness?: string;
  checkTimeout?: number;
  drain?: boolean;
  drainTimeout?: number;
}

function amount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

export function addPaceOptions(command: Command): Command {
  const { canary, batch, maxFailures, checkTimeoutSec, drainTimeoutSec } = ROLLOUT_DEFAULTS;
  return command
    .option('--canary <n>', `how many hosts go first (default: ${canary})`, amount)
    .option('--batch <n|p%>', `how many hosts change at once (default: ${batch})`)
    .option('--max-failures <n>', `how many other hosts may fail (default: ${maxFailures})`, amount)
    .option('--soak <duration>', 'how long a canary must stay healthy, as in 10m', seconds)
    .option('--check <text>', 'a turn that must succeed on each canary')
    .option('--check-harness <name>', "the check's harness (default: the hub's own)")
    .option('--check-timeout <duration>', `its time (default: ${checkTimeoutSec / 60}m)`, seconds)
    .option('--drain', 'cordon each host, and wait for its running turns first')
    .addOption(
      new Option('--drain-timeout <duration>', `how long (default: ${drainTimeoutSec / 60}m)`)
        .argParser(seconds)
        .implies({ drain: true }),
    );
}

export function paceFieldsOf(options: PaceOptions): RolloutSpec {
  const { canary, batch, maxFailures, check, checkHarness, drain } = options;
  return {
    canary,
    batch,
    maxFailures,
    soakSec: options.soak,
    check,
    checkHarness,
    checkTimeoutSec: options.checkTimeout,
    drain,
    drainTimeoutSec: options.drainTimeout,
  };
}
