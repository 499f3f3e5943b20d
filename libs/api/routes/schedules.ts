import { PageQuery } from '#api/pages';
import {
  CreateScheduleBody,
  FiringList,
  FiringView,
  ScheduleList,
  ScheduleParams,
  ScheduleView,
} from '#api/schedules';
import type { RouteTable } from './route.ts';
import { EARLIER, NOW, TOKEN_ID } from './samples.ts';

const REQUEST = {
  name: 'nightly-tests',
  cron: '30 3 * * mon-fri',
  timeZone: 'Europe/Berlin',
  action: { prompt: { selector: 'pool=ci', cwd: '/srv/app', text: 'make test' } },
};
const STORED = {
  id: '3e8a51c4-72d9-4b06-a1f3-5c9d0e7b2a68',
  ...REQUEST,
  kind: 'prompt',
  graceSec: 3600,
  ownerId: TOKEN_ID,
  owner: 'ci',
  createdAt: EARLIER,
};
const ACTIVE = { ...STORED, state: 'active', nextAt: '2026-03-03T02:30:00Z' };
const RUNNING = {
  id: 'b47d0f92-1c6e-4a83-9d25-e80a3f6c71b4',
  scheduleId: STORED.id,
  state: 'running',
  dueAt: EARLIER,
  manual: true,
  startedAt: EARLIER,
};
const SUCCEEDED = {
  ...RUNNING,
  state: 'succeeded',
  finishedAt: NOW,
  message: 'The turn of build:01JD8X completed.',
  session: 'build:01JD8X',
  turnId: 'turn_m1',
};
const ON_SCHEDULE = { params: { id: STORED.id } };

export const SCHEDULE_ROUTES = {
  'GET /v1/schedules': {
    id: 'listSchedules',
    summary: 'List the schedules that this token manages',
    scope: 'read',
    query: PageQuery,
    reply: ScheduleList,
    example: { reply: { schedules: [{ ...ACTIVE, lastFiring: SUCCEEDED }] } },
  },
  'POST /v1/schedules': {
    id: 'createSchedule',
    summary: 'Schedule an action, with read and its scope',
    scope: 'any',
    repeatable: true,
    body: CreateScheduleBody,
    status: 201,
    reply: ScheduleView,
    example: { body: REQUEST, reply: ACTIVE },
  },
  'GET /v1/schedules/{id}': {
    id: 'getSchedule',
    summary: 'Show a schedule',
    scope: 'read',
    params: ScheduleParams,
    reply: ScheduleView,
    example: { ...ON_SCHEDULE, reply: { ...ACTIVE, lastFiring: SUCCEEDED } },
  },
  'GET /v1/schedules/{id}/firings': {
    id: 'listFirings',
    summary: "List a schedule's history",
    scope: 'read',
    params: ScheduleParams,
    query: PageQuery,
    reply: FiringList,
    example: { ...ON_SCHEDULE, reply: { firings: [SUCCEEDED] } },
  },
  'POST /v1/schedules/{id}/run': {
    id: 'runSchedule',
    summary: "Fire a schedule now, with read and its action's scope",
    scope: 'any',
    repeatable: true,
    params: ScheduleParams,
    status: 202,
    reply: FiringView,
    example: { ...ON_SCHEDULE, reply: RUNNING },
  },
  'POST /v1/schedules/{id}/pause': {
    id: 'pauseSchedule',
    summary: "Pause a schedule, with read and its action's scope",
    scope: 'any',
    repeatable: true,
    params: ScheduleParams,
    reply: ScheduleView,
    example: {
      ...ON_SCHEDULE,
      reply: { ...STORED, state: 'paused', pausedBecause: 'ci paused it.' },
    },
  },
  'POST /v1/schedules/{id}/resume': {
    id: 'resumeSchedule',
    summary: "Resume a schedule, with read and its action's scope",
    scope: 'any',
    repeatable: true,
    params: ScheduleParams,
    reply: ScheduleView,
    example: { ...ON_SCHEDULE, reply: ACTIVE },
  },
  'POST /v1/schedules/{id}/take-over': {
    id: 'takeOverSchedule',
    summary: "Become a schedule's owner",
    scope: 'admin',
    wholeFleet: true,
    repeatable: true,
    params: ScheduleParams,
    reply: ScheduleView,
    example: { ...ON_SCHEDULE, reply: ACTIVE },
  },
  'DELETE /v1/schedules/{id}': {
    id: 'deleteSchedule',
    summary: "Delete a schedule, with read and its action's scope",
    scope: 'any',
    params: ScheduleParams,
    reply: ScheduleView,
    example: { ...ON_SCHEDULE, reply: ACTIVE },
  },
} satisfies RouteTable;
