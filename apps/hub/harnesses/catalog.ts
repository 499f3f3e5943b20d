import { actionUnavailable } from '#hub/refusals';
import type { Harness } from './harness.ts';
import { shellHarness } from './shell.ts';

type HarnessFactory = (cwd: string) => Harness;

const HARNESSES = new Map<string, HarnessFactory>([['shell', shellHarness]]);
const DEFAULT_HARNESS = 'shell';

export const HARNESS_NAMES: readonly string[] = [...HARNESSES.keys()];

/** Evener's clients say `evener` when they mean a hub's own harness. */
export function findHarness(requested?: string): { name: string; create: HarnessFactory } {
  const name = !requested || requested === 'evener' ? DEFAULT_HARNESS : requested;
  const create = HARNESSES.get(name);
  if (create) return { name, create };
  const known = HARNESS_NAMES.join(', ');
  throw actionUnavailable(`this hub has no harness ${JSON.stringify(name)}; use one of: ${known}`);
}
