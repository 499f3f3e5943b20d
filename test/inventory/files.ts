import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect } from 'vitest';
import { DroverError } from '#api/error';
import { type ReadOptions, readInventory } from '#cli/inventory/read';
import { makeScratchDir } from '#embedded/scratch';

export function fixturePath(name: string) {
  return fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
}

export function fixture(name: string) {
  return readFile(fixturePath(name), 'utf8');
}

/** Saves inventories in a scratch directory, and reads them as `host import` does. */
export class Files {
  dir = '';

  async save(name: string, content: string | Buffer) {
    const path = join(this.dir, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }

  async read(name: string, content: string | Buffer, options: ReadOptions = {}) {
    return readInventory(await this.save(name, content), options);
  }

  /** Without the lines that they came from. */
  async hosts(name: string, content: string | Buffer, options: ReadOptions = {}) {
    const { hosts } = await this.read(name, content, options);
    return hosts.map(({ source: _source, ...host }) => host);
  }

  async refusal(name: string, content: string | Buffer) {
    const error = await this.read(name, content).catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(DroverError);
    const { message, next } = error as DroverError;
    return `${message} ${next}`.replaceAll(`${this.dir}/`, '');
  }
}

export function useFiles() {
  const files = new Files();
  beforeAll(async () => void (files.dir = await makeScratchDir('drover-inventory')));
  afterAll(() => rm(files.dir, { recursive: true }));
  return files;
}
