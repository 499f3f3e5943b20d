import * as Type from 'typebox';
import type { AgentLaunch, Catalog } from '#hub/harnesses/catalog';
import type { Model } from '#hub/history/agent-state';
import { SHELL } from '#hub/history/session-files';
import { actionUnavailable } from '#hub/refusals';
import type { SessionRegistry } from '#hub/sessions/registry';
import { Flag, method, type Methods, Name, OptionalName } from './method.ts';
import { idToChange, idToRead, TargetFields } from './targets.ts';

const MODELS_KEPT_MS = 5 * 60_000;

const ResolveParams = Type.Object({ ...TargetFields, escalationId: Name, approve: Type.Boolean() });
const ApprovalParams = Type.Object({ ...TargetFields, escalationId: Name });
const SetModelParams = Type.Object({ ...TargetFields, model: Name });
const ModelsParams = Type.Object({ harness: OptionalName, refresh: Flag });

/** A thread shows its model as `harness/model`, and clients send either form back. */
export function modelNamed(model: string, harness: string, offered: Model[] = []): string {
  const isQualified = model.startsWith(`${harness}/`) && !offered.some(({ id }) => id === model);
  return isQualified ? model.slice(harness.length + 1) : model;
}

/** The methods that only a session with an agent has a use for. */
export function agentMethods(catalog: Catalog, sessions: SessionRegistry): Methods {
  const probes = new Map<
    string,
    { launch: AgentLaunch; models: Promise<Model[]>; endedAt?: number }
  >();

  /** Callers share a probe, so each harness has at most one agent running for this. */
  function modelsOf(harness: string, refresh: boolean): Promise<Model[]> {
    const known = probes.get(harness);
    const age = known?.endedAt === undefined ? undefined : performance.now() - known.endedAt;
    if (known && age === undefined) return known.models;
    // The keys that an agent has decide which models it offers.
    const isFresh = age !== undefined && age < MODELS_KEPT_MS && known?.launch.hasCurrentKeys();
    if (known && isFresh && !refresh) return known.models;
    const launch = catalog.launchOf(harness);
    const models = import('#hub/harnesses/acp/probe').then(({ probeModels }) =>
      probeModels(launch),
    );
    probes.set(harness, { launch, models });
    models.then(
      () => probes.set(harness, { launch, models, endedAt: performance.now() }),
      () => probes.delete(harness),
    );
    return models;
  }

  return {
    'evener/harnesses/list': () => ({ data: catalog.list() }),

    'evener/sandbox/escalation/resolve': method(ResolveParams, (params, { caller }) => {
      const session = sessions.get(idToChange(params));
      session.checkNotBarred(caller);
      return session.answer(params.escalationId, params.approve);
    }),

    'drover/approval/read': method(ApprovalParams, (params) =>
      sessions.get(idToRead(params)).readApproval(params.escalationId),
    ),

    'evener/tasks/list': method(Type.Object(TargetFields), (params) => {
      const { tasks = [] } = sessions.get(idToRead(params)).agentState.conversation ?? {};
      const rows = tasks.map((task, index) => ({
        id: index + 1,
        type: 'implement',
        prompt: '',
        ...task,
      }));
      return { data: rows };
    }),

    'model/list': method(ModelsParams, async (params) => {
      const provider = catalog.choose(params.harness);
      if (provider === SHELL) return { data: [] };
      try {
        const models = await modelsOf(provider, params.refresh ?? false);
        return { data: models.map(({ id, name }) => ({ provider, model: id, displayName: name })) };
      } catch (error) {
        return { data: [], diagnostics: [{ provider, message: (error as Error).message }] };
      }
    }),

    'thread/model/set': method(SetModelParams, (params, { caller }) => {
      const session = sessions.get(idToChange(params));
      const { harness } = session.record;
      if (harness === SHELL) throw actionUnavailable('a shell session has no model');
      const model = modelNamed(params.model, harness, session.agentState.models);
      return session.mutate(caller, 'setModel', { model });
    }),
  };
}
