import { SHARED_REF } from '#api/constants';
import { SessionParams } from '#api/sessions';
import {
  CreateShareBody,
  ExportQuery,
  IssuedShare,
  SessionExport,
  ShareList,
  ShareParams,
  ShareQuery,
  ShareView,
} from '#api/shares';
import type { RouteTable } from './route.ts';
import { EARLIER, NOW, TOKEN_ID } from './samples.ts';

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

export const SHARE_ROUTES = {
  'GET /v1/sessions/{ref}/export': {
    id: 'exportSession',
    summary: "Stream a session's whole transcript",
    description: `A share link's secret works too, with \`${SHARED_REF}\` as the ref.`,
    scope: 'read',
    admitsShares: true,
    refusesHead: true,
    params: SessionParams,
    query: ExportQuery,
    reply: SessionExport,
    textReplies: { 'text/markdown': '# Fix it\n\n- Session: build:01JD8X\n' },
    replyDescription: 'The transcript. A failure after its start cuts the connection.',
    example: {
      ...ON_SESSION,
      reply: {
        session: { ...SESSION, createdAt: EARLIER },
        exportedAt: NOW,
        turns: [{ id: 'turn_m1', status: 'completed', items: [ITEM] }],
      },
    },
  },
  'POST /v1/sessions/{ref}/shares': {
    id: 'createShare',
    summary: 'Make a read-only link to a session',
    description: 'It needs the `read` scope as well.',
    scope: 'sessions:write',
    repeatable: true,
    secrets: ['url', 'secret'],
    params: SessionParams,
    body: CreateShareBody,
    status: 201,
    reply: IssuedShare,
    example: {
      ...ON_SESSION,
      body: { name: SHARE.name, expiresInSec: 604_800 },
      reply: { ...SHARE, url: 'https://drover.example.com/share#drs_…', secret: 'drs_…' },
    },
  },
  'GET /v1/shares': {
    id: 'listShares',
    summary: 'List the share links that the caller manages',
    scope: 'read',
    query: ShareQuery,
    reply: ShareList,
    example: { reply: { shares: [SHARE] } },
  },
  'GET /v1/shares/{id}': {
    id: 'getShare',
    summary: 'Show a share link',
    scope: 'read',
    admitsShares: true,
    params: ShareParams,
    reply: ShareView,
    example: { ...ON_SHARE, reply: SHARE },
  },
  'POST /v1/shares/{id}/reinstate': {
    id: 'reinstateShare',
    summary: 'Let a link work again after a restore',
    scope: 'admin',
    wholeFleet: true,
    repeatable: true,
    params: ShareParams,
    reply: ShareView,
    example: { ...ON_SHARE, reply: SHARE },
  },
  'DELETE /v1/shares/{id}': {
    id: 'revokeShare',
    summary: 'End a share link',
    scope: 'sessions:write',
    params: ShareParams,
    reply: ShareView,
    example: { ...ON_SHARE, reply: { ...SHARE, state: 'revoked', revokedAt: NOW } },
  },
} satisfies RouteTable;
