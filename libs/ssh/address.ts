import { isIP, isIPv6 } from 'node:net';

export interface SshAddress {
  user: string | undefined;
  host: string;
  port: number;
}

export function formatHostPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Whether two addresses name one sshd, however each is spelt. */
export function isSameSshd(first: string, second: string): boolean {
  const [a, b] = [first, second].map((text) => {
    const address = parseSshAddress(text);
    if (!address) return text;
    const { host, port } = address;
    const [ip = '', zone = ''] = host.split('%');
    const name = isIPv6(host) ? new URL(`ssh://[${ip}]`).host + zone : host.toLowerCase();
    return `${name} ${port}`;
  });
  return a === b;
}

/** Reads `[user@]host[:port]`, `[ip]:port`, a bare IPv6 address or `ssh://…`. */
export function parseSshAddress(text: string): SshAddress | undefined {
  const isUrl = /^ssh:\/\//i.test(text);
  const authority = isUrl ? text.slice('ssh://'.length).replace(/\/$/, '') : text;
  // The last @ splits, since a login may itself be name@domain.
  const at = authority.lastIndexOf('@');
  const login = at < 0 ? undefined : authority.slice(0, at);
  const user = isUrl ? login?.replaceAll('%40', '@') : login;
  const place = authority.slice(at + 1);
  if (user === '' || /\s/.test(authority)) return undefined;
  if (isIPv6(place)) return { user, host: place, port: 22 };

  const [, bracketed, name, port = '22'] =
    /^(?:\[(.+)\]|(\w[\w.-]*))(?::(\d{1,5}))?$/.exec(place) ?? [];
  // ssh puts an IPv4 address in brackets too, in what `ssh -G` prints and in known_hosts.
  const host = bracketed !== undefined && isIP(bracketed) ? bracketed : name;
  if (host === undefined || Number(port) < 1 || Number(port) > 65535) return undefined;
  return { user, host, port: Number(port) };
}

/** The account that a login names, in its address or beside it. */
export function loginName(login: { address: string; user?: string }): string | undefined {
  return parseSshAddress(login.address)?.user ?? login.user;
}
