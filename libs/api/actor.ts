import { DroverError } from './error.ts';

export const SCOPES = [
  'read',
  'sessions:write',
  'hosts:operate',
  'hosts:write',
  'credentials:write',
  'admin',
] as const;

export type Scope = (typeof SCOPES)[number];
export type Labels = Readonly<Record<string, string>>;

/** Who is calling. Every function behind the API takes one, checks its rights, and records it in its event. */
export interface Actor {
  readonly name: string;
  readonly scopes: readonly Scope[];
  /** The labels a host must carry for this actor to see it. Empty means every host. */
  readonly selector: Labels;
  readonly requestId?: string;
  /** Lets it start sessions on the hosts that this holder has cordoned. No token has one. */
  readonly cordonHolder?: string;
  /** Absent when Drover acts by itself. */
  readonly token?: {
    readonly id: string;
    /** Which of the token's secrets was presented. */
    readonly generation: number;
    readonly rateKey: string;
  };
  /** Set if the caller signed in with a browser's cookie. */
  readonly browserId?: string;
  /** For whoever holds a share link, in place of a token. */
  readonly share?: { readonly id: string; readonly ref: string };
}

/** Drover acting by itself: watchers, retries and sweeps. */
export const SYSTEM: Actor = { name: 'drover', scopes: ['admin'], selector: {} };

export function hasScope(actor: Actor, scope: Scope): boolean {
  return actor.scopes.includes(scope) || actor.scopes.includes('admin');
}

export function requireScope(actor: Actor, scope: Scope): void {
  if (hasScope(actor, scope)) return;
  throw new DroverError(
    'forbidden',
    `Token "${actor.name}" lacks the ${scope} scope.`,
    'Use a token that has it.',
  );
}

export function matches(selector: Labels, labels: Labels): boolean {
  return Object.entries(selector).every(([key, value]) => labels[key] === value);
}

export function canSee(actor: Actor, labels: Labels): boolean {
  return matches(actor.selector, labels);
}

export function isWholeFleet(actor: Actor): boolean {
  return Object.keys(actor.selector).length === 0;
}

/** For actions that affect hosts outside any selector, or could be used to widen one. */
export function requireWholeFleet(actor: Actor, what: string): void {
  if (isWholeFleet(actor)) return;
  throw new DroverError(
    'forbidden',
    `${what} needs a token without a selector, and "${actor.name}" has one.`,
    'Use a token for the whole fleet.',
  );
}

/** Whose limits a call counts against. A token shares them with the tokens that it made. */
export function limitKeyOf({ token, share }: Actor): string {
  return share ? `share ${share.id}` : `token ${token?.rateKey}`;
}
