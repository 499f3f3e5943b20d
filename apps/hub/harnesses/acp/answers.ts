// The SDK validates an agent's requests and notifications, but not its responses, so those are validated here.
import * as z from 'zod/v4';
import type { Model } from '#hub/history/agent-state';
import { headline, within } from '#hub/history/text';

const Id = z.string().min(1).max(256);

/** Treats a missing or malformed field as a feature that the agent lacks, not as an error. */
function ifValid<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

function validOnes<Item>(schema: z.ZodType<Item>, list: unknown[]): Item[] {
  return list.flatMap((item) => schema.safeParse(item).data ?? []);
}

const Greeting = z.object({
  protocolVersion: z.unknown(),
  agentInfo: ifValid(z.object({ name: z.string() })),
  agentCapabilities: ifValid(
    z.object({
      loadSession: ifValid(z.boolean()),
      promptCapabilities: ifValid(z.object({ image: ifValid(z.boolean()) })),
      sessionCapabilities: ifValid(z.object({ resume: ifValid(z.object({})) })),
    }),
  ),
});

const List = z.array(z.unknown());
const Choice = z.object({ value: Id, name: z.string() });
const Group = z.object({ options: List });
const ModelOption = z.object({
  id: Id,
  category: z.literal('model'),
  currentValue: Id,
  options: List,
});
const OlderModel = z.object({ modelId: Id, name: z.string() });
const ModeOption = z.object({ id: Id, category: z.literal('mode'), currentValue: Id });
const Opened = z.object({
  sessionId: ifValid(z.string().min(1).max(1024)),
  configOptions: ifValid(List),
  modes: ifValid(z.object({ currentModeId: Id })),
  models: ifValid(z.object({ currentModelId: Id, availableModels: List })),
});

const Ending = z.object({ stopReason: ifValid(z.string()) });

export interface Abilities {
  protocolVersion: unknown;
  /** The name that the agent reports for itself. */
  ownName?: string;
  takesImages: boolean;
  /** The method that resumes a conversation from an earlier process. */
  restoreMethod?: 'session/resume' | 'session/load';
}

export interface ModelChoice {
  models: Model[];
  model: string;
  /** Absent where the agent has the older `session/set_model` in place of an option. */
  optionId?: string;
}

export function abilitiesIn(answer: unknown): Abilities {
  const {
    protocolVersion,
    agentInfo,
    agentCapabilities: can,
  } = Greeting.safeParse(answer).data ?? {};
  const loading = can?.loadSession ? 'session/load' : undefined;
  return {
    protocolVersion,
    ownName: agentInfo?.name,
    takesImages: can?.promptCapabilities?.image ?? false,
    restoreMethod: can?.sessionCapabilities?.resume ? 'session/resume' : loading,
  };
}

export function contextIdIn(answer: unknown): string | undefined {
  return Opened.safeParse(answer).data?.sessionId;
}

/** `optionId` is set where the agent has an option in place of `session/set_mode`. */
export function modeIn(answer: unknown): { mode: string; optionId?: string } | undefined {
  const { configOptions = [], modes } = Opened.safeParse(answer).data ?? {};
  if (modes) return { mode: modes.currentModeId };
  const [option] = validOnes(ModeOption, configOptions);
  return option && { mode: option.currentValue, optionId: option.id };
}

export function modelChoiceIn(answer: unknown): ModelChoice | undefined {
  const { configOptions = [], models: older } = Opened.safeParse(answer).data ?? {};
  const [option] = validOnes(ModelOption, configOptions);
  if (option) {
    const ungrouped = option.options.flatMap((each) => Group.safeParse(each).data?.options ?? each);
    const models = validOnes(Choice, ungrouped).map(({ value, name }) => modelOf(value, name));
    return { models: within(models), model: option.currentValue, optionId: option.id };
  }
  if (!older) return undefined;
  const models = validOnes(OlderModel, older.availableModels);
  return {
    models: within(models.map(({ modelId, name }) => modelOf(modelId, name))),
    model: older.currentModelId,
  };
}

export function stopReasonIn(answer: unknown): string {
  return Ending.safeParse(answer).data?.stopReason ?? 'end_turn';
}

function modelOf(id: string, name: string): Model {
  return { id, name: headline(name) };
}
