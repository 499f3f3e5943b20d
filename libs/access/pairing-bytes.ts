// The encodings and cryptography of device pairing, as Evener's clients expect them.
import {
  createHash,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  randomBytes,
} from 'node:crypto';
import ipaddr from 'ipaddr.js';
import nacl from 'tweetnacl';

const RPC_PATH = '/rpc';
const [TAILNET, TLS] = [1, 2];

function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

/** The origin as a browser spells it. Undefined unless another device could reach it. */
export function reachableOrigin(given = ''): string | undefined {
  if (!/^https?:\/\/[^/?#@\\\s]+\/?$/i.test(given) || !URL.canParse(given)) return undefined;
  const url = new URL(given);
  url.hostname = url.hostname.replace(/\.+$/, '');
  if (ipaddr.isValid(hostOf(url))) {
    const address = ipaddr.process(hostOf(url));
    if (['loopback', 'unspecified'].includes(address.range())) return undefined;
    if (address.kind() === 'ipv4') url.hostname = address.toString();
  }
  const host = hostOf(url);
  const isUsable = /^[a-z\d.:-]{1,255}$/.test(host) && !/(^|\.)localhost$|\.$/.test(host);
  return isUsable && url.port !== '0' ? url.origin : undefined;
}

/** What the operator compares with the device's screen. */
export function comparisonOf(invitation: string, publicKey: string): string {
  const hash = createHash('sha512').update('evener-pairing-v1');
  const digest = hash.update(invitation, 'hex').update(publicKey, 'hex').digest('hex');
  return digest.slice(0, 32).replace(/.{4}(?!$)/g, '$&-');
}

/** With such a key the shared secret is zero, and anyone could open the envelope. */
export function isLowOrder(publicKey: string): boolean {
  const x = Buffer.from(publicKey, 'hex').toString('base64url');
  const theirs = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'X25519', x } });
  try {
    diffieHellman({ privateKey: generateKeyPairSync('x25519').privateKey, publicKey: theirs });
    return false;
  } catch {
    return true;
  }
}

export interface Delivery {
  invitation: string;
  publicKey: string;
  origin: string;
  tailnet: boolean;
  token: string;
}

export function sealEnvelope({ invitation, publicKey, origin, tailnet, token }: Delivery): string {
  const url = new URL(origin);
  const [host, isTls] = [hostOf(url), url.protocol === 'https:'];
  const head = Buffer.alloc(8);
  head.writeUInt8(1, 0);
  head.writeUInt8((tailnet ? TAILNET : 0) | (isTls ? TLS : 0), 1);
  head.writeUInt16BE(Number(url.port || (isTls ? 443 : 80)), 2);
  head.writeUInt8(host.length, 4);
  head.writeUInt8(RPC_PATH.length, 5);
  head.writeUInt16BE(token.length, 6);
  const plain = Buffer.concat([head, Buffer.from(host + RPC_PATH + token)]);

  const sender = nacl.box.keyPair.fromSecretKey(randomBytes(nacl.box.secretKeyLength));
  const nonce = randomBytes(nacl.box.nonceLength);
  return Buffer.concat([
    Buffer.from('EVP1'),
    Buffer.from(invitation, 'hex').subarray(0, 8),
    sender.publicKey,
    nonce,
    nacl.box(plain, nonce, Buffer.from(publicKey, 'hex'), sender.secretKey),
  ]).toString('hex');
}
