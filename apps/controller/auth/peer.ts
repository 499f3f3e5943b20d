import type { IncomingMessage } from 'node:http';
import proxyAddr from '@fastify/proxy-addr';
import ipaddr from 'ipaddr.js';
import { isSameOrigin } from '#appwire/handshake';
import type { Settings } from '#controller/settings';

/** The other end of a request. `X-Forwarded-*` counts only when a trusted proxy sent it. */
export interface Peer {
  /** Its IPv4 address, or its IPv6 /64, all of which one machine may hold. */
  network: string;
  /** The name, and perhaps the port, under which it reached Drover. */
  host: string;
  isSecure: boolean;
  /** False when a browser says that another site made the request. */
  isSameOrigin: boolean;
}

function networkOf(address: string | undefined): string {
  if (!address || !ipaddr.isValid(address)) return 'unknown';
  const parsed = ipaddr.process(address);
  if (parsed.kind() === 'ipv4') return parsed.toString();
  return ipaddr.IPv6.networkAddressFromCIDR(`${parsed.toString()}/64`).toString();
}

export function peerReader({
  trustedProxies,
  publicUrl,
}: Pick<Settings, 'trustedProxies' | 'publicUrl'>): (request: IncomingMessage) => Peer {
  const isTrusted = proxyAddr.compile(trustedProxies);
  const published = publicUrl === undefined ? undefined : new URL(publicUrl);
  return (request) => {
    const { origin, host } = request.headers;
    const isProxied = isTrusted(request.socket.remoteAddress ?? '', 0);
    const forwarded = (name: string): string | undefined =>
      isProxied
        ? request.headers[`x-forwarded-${name}`]?.toString().split(',')[0]?.trim()
        : undefined;
    const ownHosts = [host, forwarded('host'), published?.host];
    return {
      network: networkOf(proxyAddr(request, isTrusted)),
      host: forwarded('host') ?? host ?? 'localhost',
      isSecure: forwarded('proto') === 'https' || published?.protocol === 'https:',
      isSameOrigin: ownHosts.some((own) => isSameOrigin(origin, own)),
    };
  };
}
