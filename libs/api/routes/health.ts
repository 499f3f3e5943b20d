import { Type } from 'typebox';
import { Diagnosis } from '#api/diagnosis';
import type { RouteTable } from './route.ts';

const Readiness = Type.Object({
  status: Type.Enum(['ready', 'degraded', 'unready']),
  postgres: Type.Enum(['ok', 'unreachable', 'read_only']),
  jobs: Type.Enum(['ok', 'unreachable', 'stuck', 'read_only', 'cluster']),
});

export const HEALTH_ROUTES = {
  'GET /healthz': {
    id: 'getLiveness',
    summary: 'Answers while the process runs',
    reply: Type.Object({ status: Type.Literal('ok') }),
    example: { reply: { status: 'ok' } },
  },
  'GET /readyz': {
    id: 'getReadiness',
    summary: 'Whether to send this replica traffic',
    reply: Readiness,
    otherStatuses: { 503: 'Send it no traffic' },
    example: {
      reply: { status: 'ready', postgres: 'ok', jobs: 'ok' },
      replyByStatus: { 503: { status: 'unready', postgres: 'unreachable', jobs: 'ok' } },
    },
  },
} satisfies RouteTable;

export const DOCTOR_ROUTES = {
  'GET /v1/doctor': {
    id: 'diagnose',
    summary: 'Check Drover itself',
    scope: 'admin',
    wholeFleet: true,
    reply: Diagnosis,
    example: {
      reply: {
        ok: true,
        checks: [{ name: 'postgres', status: 'ok', detail: 'Version 18.6 answers.' }],
      },
    },
  },
} satisfies RouteTable;
