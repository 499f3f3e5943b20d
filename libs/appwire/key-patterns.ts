// What a masker looks for: a key that it knows, or the fingerprint of one that has been forgotten.
import { createHash, randomBytes } from 'node:crypto';
import { isObject } from './protocol.ts';

/** A shorter value is a placeholder such as "none", and masking it would mangle ordinary text. */
export const MIN_MASKED_BYTES = 8;
const MAX_HEAD_BYTES = 8;
const SECRET_MEMBER = /(key|secret|token|password)$/i;
const SPACE = 0x20;

export interface NamedKey {
  provider: string;
  value: string;
}

/** Enough to recognise one spelling of a key, and too little to get the key back. */
export interface KeyFingerprint {
  provider: string;
  bytes: number;
  /** The first bytes in hex: at most 8, and at most a quarter of the key. */
  head: string;
  isOneWord: boolean;
  salt: string;
  sha256: string;
}

export interface KeyPattern {
  provider: string;
  bytes: number;
  /** What every occurrence begins with. */
  head: Buffer;
  /** Whether `candidate` is the key or, if it is shorter, could be the key's beginning. */
  fits(candidate: Buffer): boolean;
}

export function patternsOfKey({ provider, value }: NamedKey): KeyPattern[] {
  return spellingsOf(value).map((key) => ({
    provider,
    bytes: key.length,
    head: key.subarray(0, MAX_HEAD_BYTES),
    fits: (candidate) => candidate.equals(key.subarray(0, candidate.length)),
  }));
}

export function fingerprintsOf({ provider, value }: NamedKey): KeyFingerprint[] {
  return spellingsOf(value).map((key) => {
    const salt = randomBytes(16).toString('hex');
    const head = key.toString('hex', 0, Math.min(MAX_HEAD_BYTES, Math.floor(key.length / 4)));
    const sha256 = digest(salt, key);
    return { provider, bytes: key.length, head, isOneWord: isOneWord(key), salt, sha256 };
  });
}

export function patternOfFingerprint(fingerprint: KeyFingerprint): KeyPattern {
  const { provider, bytes, salt, sha256 } = fingerprint;
  const head = Buffer.from(fingerprint.head, 'hex');
  return {
    provider,
    bytes,
    head,
    fits(candidate) {
      const shared = Math.min(head.length, candidate.length);
      if (head.compare(candidate, 0, shared, 0, shared) !== 0) return false;
      if (fingerprint.isOneWord && !isOneWord(candidate)) return false;
      return candidate.length < bytes || digest(salt, candidate) === sha256;
    },
  };
}

function digest(salt: string, key: Buffer): string {
  return createHash('sha256').update(salt).update(key).digest('hex');
}

function isOneWord(bytes: Buffer): boolean {
  return bytes.every((byte) => byte > SPACE);
}

/** As it is, inside a JSON string, and inside JSON that is itself inside a JSON string. */
function spellingsOf(value: string): Buffer[] {
  const escape = (text: string): string => JSON.stringify(text).slice(1, -1);
  const spellings = [value, ...secretMembersOf(value)]
    .filter((secret) => Buffer.byteLength(secret) >= MIN_MASKED_BYTES)
    .flatMap((secret) => [secret, escape(secret), escape(escape(secret))]);
  return [...new Set(spellings)].map((spelling) => Buffer.from(spelling));
}

/** A key may be a JSON document, such as a service account's, which programs print in other layouts. */
function secretMembersOf(value: string): string[] {
  const secrets: string[] = [];
  try {
    const document: unknown = JSON.parse(value, (name, member: unknown) => {
      if (typeof member === 'string' && SECRET_MEMBER.test(name)) secrets.push(member);
      return member;
    });
    return isObject(document) || Array.isArray(document) ? secrets : [];
  } catch {
    return [];
  }
}
