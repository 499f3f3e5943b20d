import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { TestFleet } from '#test/support/fleet';

export const SHELL = `<!doctype html><title>Stand-in</title><output></output>
<script type="module" src="/webassets/app-1a2b.js"></script>`;

/** Dials its own origin, reads a setting, and loads an image of the session in its path. */
export const BUNDLE = `
const socket = new WebSocket(location.origin.replace('http', 'ws') + '/rpc');
const waiting = [];
socket.onmessage = ({ data }) => waiting[JSON.parse(data).id]?.(JSON.parse(data).result);
const call = (method, params = {}) =>
  new Promise((resolve) => socket.send(JSON.stringify({ id: waiting.push(resolve) - 1, method, params })));
await new Promise((resolve) => (socket.onopen = resolve));
const { serverInfo, features } = await call('initialize', { protocolVersion: 'evener-appwire-v7' });
socket.send('{"method":"initialized"}');
const display = features.transcriptDisplaySettings && (await call('evener/settings/transcriptDisplay/get'));
const image = new Image();
image.src = '/doc/image?path=dot.png&session=' + location.pathname.split('/')[2];
await image.decode();
document.querySelector('output').append(
  [serverInfo.name, display.desktop.config.content.level, image.naturalWidth].join(' '),
);
socket.onclose = ({ code }) => document.querySelector('output').replaceChildren('closed ' + code);
`;

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);

/** A replica that serves a stand-in for a build of Evener's web client. */
export async function startWebReplica(fleet: TestFleet) {
  const dir = join(fleet.dir, 'web');
  const files = {
    'index.html': SHELL,
    'webassets/app-1a2b.js': BUNDLE,
    'webassets/.env': 'not for clients',
    'assets/icon-192.png': PNG,
    'assets/notes.txt': 'not for clients',
    'manifest.webmanifest': '{"name":"Stand-in"}',
  };
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(dir, name)), { recursive: true });
    await writeFile(join(dir, name), content);
  }
  return fleet.startReplica({ DROVER_WEB_DIR: dir, DROVER_WEB_LISTEN: '127.0.0.1:0' });
}
