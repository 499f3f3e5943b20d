import { invalidRequest } from '#api/error';
import { readTextFile } from '#cli/terminal/input';
import { askSecret } from '#cli/terminal/prompt';

export const MAX_KEY_KIB = 64;
const MAX_PASSPHRASE_KIB = 4;

export interface KeyFields {
  privateKey: string;
  passphrase?: string;
}

async function isEncrypted(key: string): Promise<boolean> {
  const { default: sshpk } = await import('sshpk');
  const { tidyKeyText } = await import('#ssh/keys');
  try {
    sshpk.parsePrivateKey(tidyKeyText(key), 'auto');
    return false;
  } catch (error) {
    // Whatever else is wrong with the key, the server says.
    return error instanceof sshpk.KeyEncryptedError || key.includes('ENCRYPTED');
  }
}

export async function readKeyFile(file: string, passphraseFile?: string): Promise<KeyFields> {
  const privateKey = await readTextFile(file, MAX_KEY_KIB);
  // The server would take an empty key as a request for its own.
  if (privateKey.trim() === '') throw invalidRequest(`${file} is empty.`, 'Give a private key.');
  if (passphraseFile !== undefined) {
    const line = await readTextFile(passphraseFile, MAX_PASSPHRASE_KIB);
    return { privateKey, passphrase: line.replace(/\r?\n$/, '') };
  }
  if (!(await isEncrypted(privateKey))) return { privateKey };
  if (process.stdin.isTTY) {
    return { privateKey, passphrase: await askSecret(`Passphrase for ${file}: `) };
  }
  throw invalidRequest(
    `${file} is encrypted, and there is no terminal to ask for its passphrase.`,
    'Add --passphrase-file.',
  );
}
