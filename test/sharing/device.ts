import nacl from 'tweetnacl';
import { expect } from 'vitest';

/** The device's side of pairing, written from the protocol's description alone. */
export class Device {
  readonly #keys = nacl.box.keyPair();
  readonly publicKey = Buffer.from(this.#keys.publicKey).toString('hex');

  constructor(
    readonly invitation: string,
    readonly client = 'Pocket terminal',
  ) {}

  async poll(url: string, changes: object = {}, headers: object = {}) {
    const { invitation, publicKey, client } = this;
    const response = await fetch(`${url}/api/device-pairing`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ invitation, publicKey, client, ...changes }),
    });
    expect(response.headers.get('cache-control')).toBe('no-store');
    return { status: response.status, body: (await response.json()) as any };
  }

  /** Null if the envelope is for another key. */
  open(envelope: string) {
    expect(envelope).toMatch(/^([\da-f]{2})+$/);
    const bytes = Buffer.from(envelope, 'hex');
    expect(bytes.toString('latin1', 0, 4)).toBe('EVP1');
    expect(bytes.toString('hex', 4, 12)).toBe(this.invitation.slice(0, 16));
    const [sender, nonce, box] = [
      bytes.subarray(12, 44),
      bytes.subarray(44, 68),
      bytes.subarray(68),
    ];
    const opened = nacl.box.open(box, nonce, sender, this.#keys.secretKey);
    if (!opened) return null;
    const plain = Buffer.from(opened);
    const pathAt = 8 + plain.readUInt8(4);
    const tokenAt = pathAt + plain.readUInt8(5);
    expect(plain).toHaveLength(tokenAt + plain.readUInt16BE(6));
    return {
      version: plain.readUInt8(0),
      flags: plain.readUInt8(1),
      port: plain.readUInt16BE(2),
      host: plain.toString('latin1', 8, pathAt),
      path: plain.toString('latin1', pathAt, tokenAt),
      token: plain.toString('latin1', tokenAt),
    };
  }
}
