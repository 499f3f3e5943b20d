import type { AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';

const LOOPBACK_FOR_WILDCARD: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

export function parseListenAddress(text: string): { host: string; port: number } {
  const match = /^(?:\[([^\]]+)\]|([^:]*)):(\d{1,5})$/.exec(text);
  const port = Number(match?.[3]);
  if (!match || port > 65_535) {
    throw new Error(`cannot listen on "${text}": write HOST:PORT, such as 127.0.0.1:9180`);
  }
  return { host: match[1] ?? (match[2] || '0.0.0.0'), port };
}

export function formatAddress(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** The origin at which programs on this machine reach a listener. */
export function localOrigin({ address, port }: AddressInfo): string {
  return `http://${formatAddress(LOOPBACK_FOR_WILDCARD[address] ?? address, port)}`;
}

export function isLoopback(origin: string): boolean {
  return /^(127(\.\d+){3}|\[::1\])$/.test(new URL(origin).hostname);
}

export function isOnThisMachine(origin: string): boolean {
  if (isLoopback(origin)) return true;
  const host = new URL(origin).hostname.replace(/^\[|\]$/g, '');
  return Object.values(networkInterfaces()).some((all) => all?.some((own) => own.address === host));
}
