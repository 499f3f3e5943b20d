import { EARLIER, type Examples, NOW, TOKEN_ID } from './example.ts';

const SHARE = {
  id: '3d0c6b52-8a41-4f7e-b1c9-52e7a0d4f816',
  ref: 'build:01JD8X',
  name: 'for review',
  state: 'active',
  ownerId: TOKEN_ID,
  createdAt: NOW,
  expiresAt: '2026-03-09T09:15:04Z',
};
const ON_SESSION = { params: { ref: SHARE.ref } };
const ON_SHARE = { params: { id: SHARE.id } };
const SESSION = { ref: SHARE.ref, host: 'build', status: 'idle', title: 'Fix it', cwd: '/srv/app' };
const ITEM = { type: 'userMessage', id: 'item_1', text: 'Fix it' };

export const SHARES: Examples = {
  exportSession: {
    ...ON_SESSION,
    reply: {
      session: { ...SESSION, createdAt: EARLIER },
      exportedAt: NOW,
      turns: [{ id: 'turn_m1', status: 'completed', items: [ITEM] }],
    },
    text: '# Fix it\n\n- Session: build:01JD8X\n',
  },
  createShare: {
    ...ON_SESSION,
    body: { name: SHARE.name, expiresInSec: 604_800 },
    reply: { ...SHARE, url: 'https://drover.example.com/share#drs_…', secret: 'drs_…' },
  },
  listShares: { reply: { shares: [SHARE] } },
  getShare: { ...ON_SHARE, reply: SHARE },
  reinstateShare: { ...ON_SHARE, reply: SHARE },
  revokeShare: { ...ON_SHARE, reply: { ...SHARE, state: 'revoked', revokedAt: NOW } },
};
