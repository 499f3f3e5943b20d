import type { SCHEDULE_ROUTES } from '#api/routes/schedules';
import type { Handlers } from '#controller/rest/serve';
import type { Services } from '#controller/services';
import { createSchedule } from '#schedules/create';
import {
  deleteSchedule,
  listFirings,
  listSchedules,
  pauseSchedule,
  resumeSchedule,
  runSchedule,
  takeOverSchedule,
  viewSchedule,
} from '#schedules/registry';

export function scheduleHandlers(services: Services): Handlers<typeof SCHEDULE_ROUTES> {
  const { db } = services;
  return {
    'GET /v1/schedules': ({ actor, query }) => listSchedules(db, actor, query),
    'POST /v1/schedules': ({ actor, body, retryId }) => createSchedule(db, actor, body, retryId),
    'GET /v1/schedules/{id}': ({ actor, params }) => viewSchedule(db, actor, params.id),
    'GET /v1/schedules/{id}/firings': ({ actor, params, query }) =>
      listFirings(db, actor, params.id, query),
    'POST /v1/schedules/{id}/run': ({ actor, params, retryId }) =>
      runSchedule(db, actor, params.id, retryId),
    'POST /v1/schedules/{id}/pause': ({ actor, params }) => pauseSchedule(db, actor, params.id),
    'POST /v1/schedules/{id}/resume': ({ actor, params }) => resumeSchedule(db, actor, params.id),
    'POST /v1/schedules/{id}/take-over': ({ actor, params }) =>
      takeOverSchedule(db, actor, params.id),
    'DELETE /v1/schedules/{id}': ({ actor, params }) => deleteSchedule(db, actor, params.id),
  };
}
