import { Type } from 'typebox';
import { Value } from 'typebox/value';
import { DroverError, explain } from '#api/error';
import { NoReply, WireCode, WireError } from '#appwire/errors';
import { BIG_FRAME_BYTES, Intake } from '#appwire/intake';
import { intakeLines } from '#appwire/line-intake';
import { maskFrame } from '#appwire/masked-frame';
import type { Masker } from '#appwire/masker';
import type { InitializeResult } from '#appwire/protocol';
import { RawClient } from '#appwire/raw-client';
import { type Parts, sizeOf } from '#appwire/splice';
import manifest from '#package' with { type: 'json' };
import { unreachable } from '#ssh/connect';
import type { SshPool } from '#ssh/pool';
import { type HubLocation, locationVariables } from './inspect.ts';
import bridgeScript from './scripts/bridge.sh?raw';
import { startScript } from './shell.ts';

/** Unsent bytes past which a hub counts as no longer reading. */
const MAX_UNSENT_BYTES = 256 * 1024 * 1024;
const NEWLINE = Buffer.from('\n');

const Short = Type.String({ maxLength: 256 });
const Handshake = Type.Object({
  serverInfo: Type.Object({ name: Short, version: Short, buildVersion: Type.Optional(Short) }),
  protocolVersion: Short,
  features: Type.Object({}),
});

/** One AppWire connection to a hub, over an exec channel. */
export interface Bridge {
  readonly client: RawClient;
  readonly handshake: InitializeResult;
}

function hubUnavailable(host: string, cause: string): DroverError {
  return new DroverError(
    'hub_unavailable',
    `The hub on ${host} does not answer: ${cause}.`,
    `\`drover host attach ${host}\` starts a stopped hub, and \`drover host restart ${host}\` replaces a stuck one.`,
    { stopped: cause.includes('no hub at') },
  );
}

/**
 * The caller closes `client`. No frame moves in either direction once `mayForward` is false.
 * The keys that `masker` knows are masked in each frame before anything reads it.
 */
export async function openBridge(
  ssh: SshPool,
  location: HubLocation,
  protocolVersion: string,
  mayForward: () => boolean = () => true,
  masker?: () => Masker,
): Promise<Bridge> {
  const script = await startScript(ssh, bridgeScript, locationVariables(location));
  const { channel } = script;
  const sendParts = (frame: Parts): void => {
    if (!mayForward()) return client.close('this replica has lost its lease');
    if (channel.writableLength > MAX_UNSENT_BYTES) return client.close('the hub stopped reading');
    const line = [...frame, NEWLINE];
    // Each write is a separate SSH packet, which costs more than copying a small frame.
    if (sizeOf(line) <= BIG_FRAME_BYTES) channel.write(Buffer.concat(line));
    else for (const part of line) channel.write(part);
  };
  const client: RawClient = new RawClient({
    sendParts,
    send: (frame) => sendParts([Buffer.from(frame)]),
    close: () => {
      intake.close();
      channel.close();
    },
  });
  const intake = new Intake({
    sender: 'host',
    pause: () => channel.pause(),
    resume: () => channel.resume(),
    fail: (error) => client.close(`the hub sent a bad frame (${explain(error)})`),
  });

  let connectionLost = false;
  let exited = false;
  const feed = intakeLines(
    intake,
    function* (line) {
      yield* client.receiveRaw(masker ? yield* maskFrame(masker(), line) : line);
    },
    (lines, start) => (client.isOpen && client.shortcut?.take(lines, start)) || start,
  );
  channel.on('data', (chunk: Buffer) => {
    if (!client.isOpen) return;
    try {
      if (mayForward()) feed(chunk);
      else client.close('this replica has lost its lease');
    } catch (error) {
      client.close(`the hub sent a bad frame (${explain(error)})`);
    }
  });
  channel.once('exit', () => (exited = true));
  channel.once('close', () =>
    intake.close(() => {
      connectionLost = client.isOpen && !exited && script.stderr() === '';
      client.close(
        connectionLost ? 'the connection was lost' : script.stderr() || 'the bridge ended',
      );
    }),
  );
  channel.resume();

  try {
    const info = { name: 'drover', version: manifest.version };
    const handshake = await client.initialize(info, protocolVersion);
    if (!Value.Check(Handshake, handshake)) throw new Error('its handshake is malformed');
    return { client, handshake };
  } catch (error) {
    client.close();
    if (connectionLost) throw unreachable(ssh.name, 'the connection was lost');
    if (error instanceof WireError && error.code === WireCode.invalidRequest) {
      throw new DroverError(
        'host_unsupported',
        `The hub on ${ssh.name} speaks another protocol: ${error.message.slice(0, 500)}.`,
        `Replace it with \`drover host deploy ${ssh.name}\`.`,
      );
    }
    const timedOut = error instanceof NoReply && error.reason === 'timeout';
    throw Object.assign(hubUnavailable(ssh.name, explain(error).slice(-2000)), { timedOut });
  }
}
