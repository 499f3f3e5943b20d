// What a masker looks for: a key that it knows, or the fingerprint of one.
import { createHash, randomBytes } from 'node:crypto';
import { isObject } from './protocol.ts';

/** A shorter value is a placeholder such as "none", and masking it would mangle ordinary text. */
const MIN_MASKED_BYTES = 8;
/** Text that matches this much of a key's beginning is a piece of that key, and no coincidence. */
export const OPENING_BYTES = 24;
const MAX_HEAD_BYTES = 8;
/** A shorter key could be brute-forced in two steps: its opening, and then the rest. */
const MIN_BYTES_FOR_OPENING = 32;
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
  /** The hash of the first `OPENING_BYTES`, if the key is long enough. */
  openingSha256?: string;
}

export interface KeyPattern {
  provider: string;
  bytes: number;
  /** What every occurrence begins with. */
  head: Buffer;
  /** Whether `candidate` is the key or, if it is shorter, could be the key's beginning. */
  fits(candidate: Buffer): boolean;
}

/** How much of a key's beginning, such as "sk-ant-api03-", may be shown without giving it away. */
export function harmlessBytesOf({ bytes }: KeyPattern): number {
  return Math.floor(Math.min(16, bytes / 2, Math.max(8, bytes / 4)));
}

/** A short word was a placeholder or a typo, and must not stay masked once it has been replaced. */
export function isWorthRemembering({ value }: NamedKey): boolean {
  return !/^[a-z]{0,15}$/i.test(value);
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
    const opening = key.length >= MIN_BYTES_FOR_OPENING && key.subarray(0, OPENING_BYTES);
    return {
      provider,
      bytes: key.length,
      head: key.toString('hex', 0, Math.min(MAX_HEAD_BYTES, Math.floor(key.length / 4))),
      isOneWord: isOneWord(key),
      salt,
      sha256: digest(salt, key),
      openingSha256: opening ? digest(salt, opening) : undefined,
    };
  });
}

export function patternOfFingerprint(fingerprint: KeyFingerprint): KeyPattern {
  const { provider, bytes, salt, sha256, openingSha256 } = fingerprint;
  const head = Buffer.from(fingerprint.head, 'hex');
  return {
    provider,
    bytes,
    head,
    fits(candidate) {
      const shared = Math.min(head.length, candidate.length);
      if (head.compare(candidate, 0, shared, 0, shared) !== 0) return false;
      if (fingerprint.isOneWord && !isOneWord(candidate)) return false;
      const hasOpening = openingSha256 !== undefined && candidate.length >= OPENING_BYTES;
      if (hasOpening && digest(salt, candidate.subarray(0, OPENING_BYTES)) !== openingSha256) {
        return false;
      }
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

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Go's JSON encoder also escapes the characters that are special in HTML. */
function inGoJson(text: string): string {
  return inJson(text).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
}

/** The key as it is, escaped as a JSON string, and escaped twice. */
function spellingsOf(value: string): Buffer[] {
  const spellings = secretsIn(value)
    .flatMap((secret) => [secret, inJson(secret), inGoJson(secret)])
    .flatMap((spelling) => [spelling, inJson(spelling), inGoJson(spelling)]);
  return [...new Set(spellings)].map((spelling) => Buffer.from(spelling));
}

/** A key may be a JSON document, such as a service account's, which programs print in other layouts. */
function secretsIn(value: string): string[] {
  const isLong = (secret: string): boolean => Buffer.byteLength(secret) >= MIN_MASKED_BYTES;
  const members = secretMembersOf(value).filter(isLong);
  return members.length > 0 ? members : [value].filter(isLong);
}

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
