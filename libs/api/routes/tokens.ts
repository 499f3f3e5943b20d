import {
  CreateTokenBody,
  IssuedToken,
  RevokedToken,
  RevokeTokenQuery,
  RotateTokenBody,
  TokenList,
  TokenParams,
  TokenQuery,
  TokenView,
} from '#api/tokens';
import type { RouteTable } from './route.ts';
import { EARLIER, NOW, TOKEN_ID } from './samples.ts';

const RIGHTS = { name: 'ci', scopes: ['read', 'hosts:operate'], selector: 'env=dev' };
const TOKEN = { id: TOKEN_ID, ...RIGHTS, state: 'active', createdAt: EARLIER };
const USED = { ...TOKEN, lastUsedAt: NOW };
const ON_TOKEN = { params: { id: TOKEN_ID } };

export const TOKEN_ROUTES = {
  'POST /v1/tokens': {
    id: 'createToken',
    summary: "Make a token with at most the caller's rights",
    scope: 'any',
    repeatable: true,
    secrets: ['token'],
    body: CreateTokenBody,
    status: 201,
    reply: IssuedToken,
    example: { body: RIGHTS, reply: { ...TOKEN, token: 'drv_…' } },
  },
  'GET /v1/tokens': {
    id: 'listTokens',
    summary: 'List the tokens that the caller manages',
    scope: 'any',
    query: TokenQuery,
    reply: TokenList,
    example: { reply: { tokens: [USED] } },
  },
  'GET /v1/tokens/{id}': {
    id: 'getToken',
    summary: 'Show a token',
    scope: 'any',
    params: TokenParams,
    reply: TokenView,
    example: { params: { id: 'self' }, reply: USED },
  },
  'DELETE /v1/tokens/{id}': {
    id: 'revokeToken',
    summary: 'End a token and all it created',
    scope: 'any',
    params: TokenParams,
    query: RevokeTokenQuery,
    reply: RevokedToken,
    example: {
      ...ON_TOKEN,
      reply: {
        ...USED,
        state: 'revoked',
        revokedAt: NOW,
        sessions: [
          { ref: 'build:01JD8X', status: 'active', owner: { name: 'ci' }, stopped: false },
        ],
      },
    },
  },
  'POST /v1/tokens/{id}/rotate': {
    id: 'rotateToken',
    summary: 'Give a token a new secret',
    scope: 'any',
    secrets: ['token'],
    params: TokenParams,
    body: RotateTokenBody,
    reply: IssuedToken,
    example: {
      ...ON_TOKEN,
      body: { overlapSec: 600 },
      reply: { ...USED, overlapEndsAt: '2026-03-02T09:25:04Z', token: 'drv_…' },
    },
  },
  'POST /v1/tokens/{id}/reinstate': {
    id: 'reinstateToken',
    summary: 'Let a token work again after a restore',
    scope: 'admin',
    wholeFleet: true,
    repeatable: true,
    params: TokenParams,
    reply: TokenView,
    example: { ...ON_TOKEN, reply: USED },
  },
  'POST /v1/tokens/{id}/take-over': {
    id: 'takeOverToken',
    summary: "Become a token's owner",
    scope: 'admin',
    wholeFleet: true,
    repeatable: true,
    params: TokenParams,
    reply: TokenView,
    example: {
      ...ON_TOKEN,
      reply: { ...USED, ownerId: '1e9a5b30-d8c4-4f62-97b1-3c6e0a8d2f57' },
    },
  },
} satisfies RouteTable;
