import proxyAddr from '@fastify/proxy-addr';
import ipaddr from 'ipaddr.js';

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');
const WORDS: Record<string, string> = {
  loopback: 'loopback',
  private: 'private',
  uniqueLocal: 'private',
  carrierGradeNat: 'shared (carrier-grade NAT)',
  linkLocal: 'link-local',
};

/** An IPv4 address that is wrapped in an IPv6 one is judged as what it reaches. */
function destination(text: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const address = ipaddr.process(text);
  const isTranslated = address instanceof ipaddr.IPv6 && address.match(NAT64);
  return isTranslated ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

/**
 * Returns a function that says why an address is refused, or returns undefined if it may be dialled. Throws if
 * `allowed` holds anything but addresses, ranges, "loopback" and "private".
 */
export function addressRule(allowed: readonly string[]): (address: string) => string | undefined {
  const isAllowed = proxyAddr.compile(allowed.map((it) => (it === 'private' ? 'uniquelocal' : it)));
  return (text) => {
    if (!ipaddr.isValid(text)) return 'malformed';
    const address = destination(text);
    const range = address.range();
    const isRouted = address instanceof ipaddr.IPv4 || address.match(GLOBAL_IPV6);
    if ((range === 'unicast' && isRouted) || isAllowed(address.toString(), 0)) return undefined;
    return WORDS[range] ?? 'reserved';
  };
}
