import { EARLIER, type Examples, NOW, TOKEN_ID } from './example.ts';

const RIGHTS = { name: 'ci', scopes: ['read', 'hosts:operate'], selector: 'env=dev' };
const TOKEN = { id: TOKEN_ID, ...RIGHTS, state: 'active', createdAt: EARLIER };
const USED = { ...TOKEN, lastUsedAt: NOW };
const ON_TOKEN = { params: { id: TOKEN_ID } };

export const TOKENS: Examples = {
  createToken: { body: RIGHTS, reply: { ...TOKEN, token: 'drv_…' } },
  listTokens: { reply: { tokens: [USED] } },
  getToken: { params: { id: 'self' }, reply: USED },
  revokeToken: {
    ...ON_TOKEN,
    reply: {
      ...USED,
      state: 'revoked',
      revokedAt: NOW,
      sessions: [{ ref: 'build:01JD8X', status: 'active', owner: { name: 'ci' }, stopped: false }],
    },
  },
  rotateToken: {
    ...ON_TOKEN,
    body: { overlapSec: 600 },
    reply: { ...USED, overlapEndsAt: '2026-03-02T09:25:04Z', token: 'drv_…' },
  },
  reinstateToken: { ...ON_TOKEN, reply: USED },
  takeOverToken: {
    ...ON_TOKEN,
    reply: { ...USED, ownerId: '1e9a5b30-d8c4-4f62-97b1-3c6e0a8d2f57' },
  },
};

const CREDENTIAL = { provider: 'anthropic', revision: '7be20c91', updatedAt: NOW };
const ON_CREDENTIAL = { params: { provider: 'anthropic' } };

const report = (action: string) => ({
  hosts: [{ host: 'build', results: [{ instance: 'anthropic', action }], liveSessions: [] }],
});

export const CREDENTIALS: Examples = {
  listCredentials: { reply: { credentials: [CREDENTIAL] } },
  setCredential: { ...ON_CREDENTIAL, body: { value: 'sk-…' }, reply: CREDENTIAL },
  clearCredential: { ...ON_CREDENTIAL, reply: report('cleared') },
  reinstateCredential: { ...ON_CREDENTIAL, reply: CREDENTIAL },
  revokeCredential: { ...ON_CREDENTIAL, body: { hosts: ['build'] }, reply: report('cleared') },
  pushCredentials: { body: { hosts: ['build'], providers: ['anthropic'] }, reply: report('added') },
  getCredentialStatus: {
    reply: {
      statuses: [{ provider: 'anthropic', host: 'build', state: 'current', drift: false, at: NOW }],
    },
  },
};
