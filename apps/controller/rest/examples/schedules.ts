import { EARLIER, type Examples, NOW, TOKEN_ID } from './example.ts';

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

export const SCHEDULES: Examples = {
  listSchedules: { reply: { schedules: [{ ...ACTIVE, lastFiring: SUCCEEDED }] } },
  createSchedule: { body: REQUEST, reply: ACTIVE },
  getSchedule: { ...ON_SCHEDULE, reply: { ...ACTIVE, lastFiring: SUCCEEDED } },
  listFirings: { ...ON_SCHEDULE, reply: { firings: [SUCCEEDED] } },
  runSchedule: { ...ON_SCHEDULE, reply: RUNNING },
  pauseSchedule: {
    ...ON_SCHEDULE,
    reply: { ...STORED, state: 'paused', pausedBecause: 'ci paused it.' },
  },
  resumeSchedule: { ...ON_SCHEDULE, reply: ACTIVE },
  takeOverSchedule: { ...ON_SCHEDULE, reply: ACTIVE },
  deleteSchedule: { ...ON_SCHEDULE, reply: ACTIVE },
};
