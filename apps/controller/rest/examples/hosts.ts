import { ATTESTATION_STATEMENT } from '#api/hosts';
import { EARLIER, type Examples, NOW, ON_HOST } from './example.ts';

const HOST_KEY = 'SHA256:q3X0m1c9Vt6JH2pYw8sLrZ4eK7uNdB5fGaT0oCiE1xM';
const PUBLIC_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5… drover';
const ENTRY = { name: 'build', address: 'build.example.com', user: 'ci' };
const SETUP = { roots: ['/srv/app'], labels: { env: 'dev' } };

const ADDED = {
  ...ENTRY,
  ...SETUP,
  origin: 'hub.toml',
  generation: 1,
  incarnationId: 'c2d84f60-91ab-4e37-b5d2-7a0e3f6c1948',
  state: 'new',
  attached: false,
  midAttach: false,
  removed: false,
  isDefault: true,
  usesDroverKey: true,
};
const KNOWN = { ...ADDED, hostKey: HOST_KEY, lastSeenAt: NOW };
const RUNNING = { hubVersion: '1.4.0', os: 'linux', arch: 'amd64' };
const ONLINE = { ...KNOWN, ...RUNNING, state: 'online', attached: true };
const REMOVED = { ...KNOWN, state: 'removed', removed: true, isDefault: false };
const ATTACHED = {
  ...RUNNING,
  attached: true,
  host: 'build',
  protocolVersion: 'evener-appwire-v7',
  features: { threadList: true },
};

const REASON = { reason: 'new disk' };
const CORDON = { holder: 'operator', actor: 'on-call', ...REASON, since: NOW };
const DRAINED = { host: 'build', cordoned: true, state: 'idle', running: 0, sessions: [] };

const committed = (host: object) => ({ outcome: 'committed', host });

export const HOSTS: Examples = {
  listHosts: { reply: { hosts: [ONLINE] } },
  addHost: { body: { ...ENTRY, ...SETUP }, reply: committed(ADDED) },
  getHost: { ...ON_HOST, reply: ONLINE },
  updateHost: {
    ...ON_HOST,
    body: { roots: ['/srv/web'], expectedGeneration: 1 },
    reply: committed({ ...KNOWN, roots: ['/srv/web'], generation: 2 }),
  },
  removeHost: { ...ON_HOST, reply: committed(REMOVED) },
  setLabels: {
    ...ON_HOST,
    body: { labels: { env: 'prod' } },
    reply: { ...ONLINE, labels: { env: 'prod' } },
  },
  patchLabels: {
    ...ON_HOST,
    body: { labels: { team: 'ml', env: null } },
    reply: { ...ONLINE, labels: { team: 'ml' } },
  },
  cordonHost: { ...ON_HOST, body: REASON, reply: { ...ONLINE, cordons: [CORDON] } },
  uncordonHost: { ...ON_HOST, body: {}, reply: ONLINE },
  drainHost: { ...ON_HOST, body: { ...REASON, waitSec: 60 }, reply: DRAINED },
  getDrainStatus: {
    ...ON_HOST,
    reply: { ...DRAINED, state: 'busy', running: 1, sessions: ['build:01JD8X'] },
  },
  attachHost: { ...ON_HOST, reply: ATTACHED },
  attachHosts: {
    body: { selector: 'env=dev' },
    reply: { results: [{ host: 'build', result: ATTACHED }] },
  },
  detachHosts: {
    body: { selector: 'env=dev' },
    reply: { results: [{ host: 'build', result: { ...KNOWN, state: 'detached' } }] },
  },
  detachHost: { ...ON_HOST, reply: { ...KNOWN, state: 'detached' } },
  adoptHost: { ...ON_HOST, reply: KNOWN },
  getDefaultHost: { reply: { name: 'build' } },
  setDefaultHost: { body: { name: 'build' }, reply: { name: 'build' } },
  diagnoseHost: {
    ...ON_HOST,
    reply: { ok: true, checks: [{ name: 'hub', status: 'ok', detail: '1.4.0 answers.' }] },
  },
  installService: {
    ...ON_HOST,
    reply: { file: '/home/ci/.config/systemd/user/evener-hub.service', warnings: [] },
  },
  getHostLogs: {
    ...ON_HOST,
    text: 'listening on 127.0.0.1:9180\n',
    textByType: {
      'text/event-stream': 'event: line\ndata: {"line":"listening on 127.0.0.1:9180"}\n\n',
    },
  },
};

export const SSH: Examples = {
  trustHost: {
    ...ON_HOST,
    body: { hostKey: HOST_KEY },
    reply: committed({ ...KNOWN, generation: 2 }),
  },
  probeSsh: { body: ENTRY, reply: { hostKey: HOST_KEY, login: 'untried', trustOnFirstUse: true } },
  getSshKey: { reply: { publicKey: PUBLIC_KEY } },
  getSshKeyRotation: { reply: { publicKey: PUBLIC_KEY, finished: true, waiting: 0, stuck: [] } },
  rotateSshKey: { reply: { publicKey: PUBLIC_KEY, finished: false, waiting: 3, stuck: [] } },
};

const REMNANT = {
  id: '9d07b1e5-6c3f-48a2-8e14-f5a2c0d7b396',
  host: 'build',
  seam: 'remove-host',
  uninstall: true,
  state: 'open',
  reason: 'build.example.com did not answer.',
  createdAt: EARLIER,
};
const ON_REMNANT = { params: { id: REMNANT.id } };

export const REMNANTS: Examples = {
  listRemnants: { reply: { remnants: [REMNANT] } },
  retryRemnant: {
    ...ON_REMNANT,
    reply: {
      outcome: 'teardown-complete',
      remnant: { ...REMNANT, state: 'cleared', clearedAt: NOW },
      host: REMOVED,
    },
  },
  recoverRemnant: {
    ...ON_REMNANT,
    body: { operator: 'on-call', statement: ATTESTATION_STATEMENT, observedAt: NOW },
    reply: { ...REMNANT, state: 'recovered', clearedAt: NOW },
  },
};

export const HEALTH: Examples = {
  getLiveness: { reply: { status: 'ok' } },
  getReadiness: {
    reply: { status: 'ready', postgres: 'ok', jobs: 'ok' },
    replyByStatus: { 503: { status: 'unready', postgres: 'unreachable', jobs: 'ok' } },
  },
  diagnose: {
    reply: {
      ok: true,
      checks: [{ name: 'postgres', status: 'ok', detail: 'Version 18.6 answers.' }],
    },
  },
};
