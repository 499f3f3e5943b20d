// A hub may use any name for a provider, so only names that look like typos are refused.
import { invalidRequest } from '#api/error';

/** The providers that the bundled hub knows. */
export const USUAL_PROVIDERS = ['anthropic', 'google', 'openai', 'openrouter'];

/** Whether `a` and `b` differ by at most `edits` letters added, dropped, changed or swapped. */
function isWithin(edits: number, a: string, b: string): boolean {
  if (a === b) return true;
  if (a[0] === b[0]) return isWithin(edits, a.slice(1), b.slice(1));
  if (edits === 0) return false;
  const isSwap = a[0] === b[1] && a[1] === b[0];
  const skips = isSwap ? [[2, 2]] : [];
  return [...skips, [1, 1], [1, 0], [0, 1]].some(([inA, inB]) =>
    isWithin(edits - 1, a.slice(inA), b.slice(inB)),
  );
}

/** The well-known provider that this name looks like a typo for. */
export function intendedProvider(provider: string): string | undefined {
  return USUAL_PROVIDERS.find((usual) => {
    // A name such as openai2 is how people tell two accounts apart.
    const isVariant = provider.startsWith(usual) && !/^[a-z]/.test(provider.slice(usual.length));
    return !isVariant && isWithin(usual.length > 6 ? 2 : 1, provider, usual);
  });
}

export function refuseMisspelling(provider: string): void {
  const meant = intendedProvider(provider);
  if (!meant) return;
  throw invalidRequest(
    `"${provider}" looks like a misspelling of "${meant}", so nothing was stored.`,
    `If your hubs do call a provider that, run \`drover credential set ${provider} --force\`.`,
  );
}

export function warningAbout(provider: string): string | undefined {
  if (USUAL_PROVIDERS.includes(provider)) return undefined;
  const usual = USUAL_PROVIDERS.join(', ');
  return `Only a hub with a provider named "${provider}" takes this key. The bundled hub has ${usual}.`;
}
