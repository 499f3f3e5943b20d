// A backup's file is in the age format, under a passphrase. The secret key can serve as that
// passphrase, so the `age` tool opens either kind without Drover.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { ReadableStream } from 'node:stream/web';
import { Decrypter, Encrypter } from 'age-encryption';

const MAGIC = 'age-encryption.org/';
/** A header with one passphrase has about 150 bytes. */
const MAX_HEADER_BYTES = 4096;

/** The logarithm of scrypt's cost. A secret key is long, and needs less stretching than words do. */
const WORK_FACTORS = { passphrase: 18, secretKey: 15 };

type Bytes = AsyncIterable<Uint8Array>;

export interface Lock {
  kind: keyof typeof WORK_FACTORS;
  secret: string;
}

export async function* encrypt(plain: Bytes, { kind, secret }: Lock): Bytes {
  const encrypter = new Encrypter();
  // Keyboards differ in how they compose accents.
  encrypter.setPassphrase(secret.normalize('NFC'));
  encrypter.setScryptWorkFactor(WORK_FACTORS[kind]);
  yield* await encrypter.encrypt(ReadableStream.from(plain));
}

/** The start of the file, or undefined if it is not in the age format. */
export async function readAgeHeader(path: string): Promise<Buffer | undefined> {
  const start = await buffer(createReadStream(path, { end: MAX_HEADER_BYTES - 1 }));
  return start.toString('latin1', 0, MAGIC.length) === MAGIC ? start : undefined;
}

/** The key of the file's content, or undefined for a wrong secret. Throws if the header is damaged. */
export async function unwrapFileKey(
  header: Buffer,
  secret: string,
): Promise<Uint8Array | undefined> {
  const decrypter = new Decrypter();
  decrypter.addPassphrase(secret.normalize('NFC'));
  const noMatch = new Error('no match');
  // Identities are tried in order, so this one is reached only if the secret was wrong.
  decrypter.addIdentity({ unwrapFileKey: () => Promise.reject(noMatch) });
  try {
    return await decrypter.decryptHeader(header);
  } catch (error) {
    if (error === noMatch) return undefined;
    throw error;
  }
}

/** Yields only what it has authenticated, and throws if the file was changed or cut. */
export async function* decrypt(encrypted: Bytes, fileKey: Uint8Array): Bytes {
  const decrypter = new Decrypter();
  decrypter.addIdentity({ unwrapFileKey: () => fileKey });
  yield* await decrypter.decrypt(ReadableStream.from(encrypted));
}
