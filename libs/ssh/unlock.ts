import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import {
  checkCipher,
  isSecurityKey,
  normalisePrivateKey,
  tidyKeyText,
  UnusableKey,
} from './keys.ts';

const UNLOCK_TIMEOUT_MS = 25_000;

const DECRYPT = `
const { parentPort, workerData: { library, text, passphrase } } = require('node:worker_threads');
parentPort.postMessage(require(library).parsePrivateKey(text, 'auto', { passphrase }).toString('openssh'));`;

/** Decrypts on another thread: OpenSSH's key derivation may take seconds, and leases cannot wait. */
export async function unlockPrivateKey(given: string, passphrase: string): Promise<string> {
  if (!/BEGIN OPENSSH|^PuTTY/m.test(given) || isSecurityKey(given)) {
    return normalisePrivateKey(given, passphrase);
  }
  const library = createRequire(import.meta.url).resolve('sshpk');
  const text = tidyKeyText(given);
  checkCipher(text);
  const worker = new Worker(DECRYPT, { eval: true, workerData: { library, text, passphrase } });
  const signal = AbortSignal.timeout(UNLOCK_TIMEOUT_MS);
  const [key] = await once(worker, 'message', { signal })
    .catch(() => {
      throw new UnusableKey(
        signal.aborted
          ? `opening it takes over ${UNLOCK_TIMEOUT_MS / 1000} s; give a copy made with \`ssh-keygen -p -a 16\``
          : 'the passphrase is wrong, or the key is damaged',
      );
    })
    .finally(() => worker.terminate());
  return normalisePrivateKey(key as string);
}
