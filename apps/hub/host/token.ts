import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export function tokenPath(stateRoot: string): string {
  return join(stateRoot, 'auth-token');
}

export function readToken(stateRoot: string): string {
  const path = tokenPath(stateRoot);
  let token: string;
  try {
    token = readFileSync(path, 'utf8').trim();
  } catch (error) {
    throw new Error(`read auth token ${path}: ${(error as Error).message}`, { cause: error });
  }
  if (token === '') throw new Error(`empty auth token at ${path}`);
  return token;
}
