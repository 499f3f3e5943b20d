import { type Actor, type Labels, matches, requireScope } from '#api/actor';
import { ROLLOUT_DEFAULTS } from '#api/constants';
import { invalidRequest } from '#api/error';
import { parseSelector } from '#api/labels';
import type { RolloutPace, RolloutSpec } from '#api/rollouts';
import { storable } from '#store/values';

export function requireRights(actor: Actor, { check }: { check?: string }): void {
  requireScope(actor, 'hosts:operate');
  if (check !== undefined) requireScope(actor, 'sessions:write');
}

/** Throws for the mistakes that do not depend on the fleet. Returns the selector that the rollout would use. */
export function checkRolloutSpec(actor: Actor, spec: RolloutSpec): Labels {
  requireRights(actor, spec);
  const { release, restart = false, canary, soakSec, check } = spec;
  if (restart === (release !== undefined))
    throw invalidRequest('A rollout takes either a release or restart.', 'Give one of the two.');
  if (canary === 0 && (soakSec || check !== undefined))
    throw invalidRequest('A soak or a check needs a canary.', 'Allow at least one.');
  if (check !== undefined && (check.trim() === '' || storable(check) !== check))
    throw invalidRequest('The check is blank, or is not text.');
  if (check === undefined && (spec.checkHarness ?? spec.checkTimeoutSec) !== undefined)
    throw invalidRequest("A check's harness or timeout is given, but no check.", 'Add the check.');
  if (!spec.drain && spec.drainTimeoutSec !== undefined)
    throw invalidRequest("A drain's timeout is given, but no drain.", 'Ask for the drain too.');

  const asked = parseSelector(spec.selector ?? '');
  const selector = { ...asked, ...actor.selector };
  if (matches(asked, selector)) return selector;
  throw invalidRequest("The selector contradicts this token's own.", 'Leave that label out.');
}

/** A percentage is of the hosts that change, rounded up. */
export function paceOf(spec: RolloutSpec, changing: number): RolloutPace {
  const { canary, batch, maxFailures, soakSec, checkTimeoutSec, drainTimeoutSec } =
    ROLLOUT_DEFAULTS;
  const size = spec.batch ?? batch;
  const amount = Number.parseInt(size);
  return {
    canary: Math.min(spec.canary ?? canary, changing),
    batchSize: size.endsWith('%') ? Math.max(1, Math.ceil((changing * amount) / 100)) : amount,
    maxFailures: spec.maxFailures ?? maxFailures,
    soakSec: spec.soakSec ?? soakSec,
    check: spec.check,
    checkHarness: spec.checkHarness,
    checkTimeoutSec: spec.checkTimeoutSec ?? checkTimeoutSec,
    drain: spec.drain ?? false,
    drainTimeoutSec: spec.drainTimeoutSec ?? drainTimeoutSec,
    replace: spec.replace ?? false,
  };
}

/** The batch of the host that is changed as number `index`, from zero. */
export function batchOf(index: number, { canary, batchSize }: RolloutPace): number {
  return index < canary ? 0 : 1 + Math.floor((index - canary) / batchSize);
}
