import { pipeline } from 'node:stream/promises';
import { Type } from 'typebox';
import { Diagnosis, LogQuery, ServiceInstalled } from '#api/diagnosis';
import { HostParams } from '#api/hosts';
import { diagnose } from '#controller/doctor';
import type { Services } from '#controller/services';
import { diagnoseHost } from '#operations/host-doctor';
import { sendHubLog } from '#operations/host-logs';
import { installHubService } from '#operations/service';
import { type Api, described, REPEATABLE } from './api.ts';
import { beginStream, sendEvents, type ServerEvent, whileAllowed } from './streams.ts';

async function* asServerEvents(texts: AsyncIterable<string>): AsyncGenerator<ServerEvent> {
  for await (const text of texts) {
    for (const line of text.split('\n').slice(0, -1))
      yield { event: 'line', data: JSON.stringify({ line }) };
  }
}

export function diagnosisRoutes(api: Api, services: Services): void {
  const { fleet } = services;

  api.get(
    '/doctor',
    {
      schema: {
        ...described('diagnose', 'Check Drover itself', 'admin', 'whole fleet'),
        response: { 200: Diagnosis },
      },
    },
    ({ actor }) => diagnose(services, actor),
  );

  api.get(
    '/hosts/:name/doctor',
    {
      schema: {
        ...described('diagnoseHost', 'Find the first broken link to a hub', 'hosts:operate'),
        params: HostParams,
        response: { 200: Diagnosis },
      },
    },
    ({ actor, params }) => diagnoseHost(fleet, actor, params.name),
  );

  api.post(
    '/hosts/:name/service',
    {
      config: REPEATABLE,
      schema: {
        ...described(
          'installService',
          'Define a systemd or launchd service for the hub',
          'hosts:operate',
        ),
        params: HostParams,
        response: { 200: ServiceInstalled },
      },
    },
    ({ actor, params }) => installHubService(fleet, actor, params.name),
  );

  api.get(
    '/hosts/:name/logs',
    {
      schema: {
        ...described('getHostLogs', "The hub's log, with tokens removed", 'hosts:operate'),
        params: HostParams,
        querystring: LogQuery,
        response: {
          200: {
            description: 'Lines of text or, if Accept asks, server-sent events with a heartbeat',
            content: {
              'text/plain': { schema: Type.String() },
              'text/event-stream': { schema: Type.String() },
            },
          },
        },
      },
    },
    async ({ actor, params, query, headers }, reply) => {
      const response = reply.raw;
      const allowed = whileAllowed(services, reply, params.name.trim());
      try {
        await sendHubLog(fleet, actor, { ...query, ...params }, allowed, (text) =>
          headers.accept?.includes('text/event-stream')
            ? sendEvents(reply, allowed, asServerEvents(text))
            : pipeline(text, beginStream(reply, 'text/plain; charset=utf-8'), { signal: allowed }),
        );
      } catch (error) {
        // Once the answer has begun, cutting it short is the only way to say that it failed.
        if (!response.headersSent && !response.destroyed) throw error;
      }
    },
  );
}
