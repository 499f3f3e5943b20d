// The least of each provider's streaming API that an agent accepts as a model's reply.

export interface ToolUse {
  name: string;
  input: object;
}

export type Reply = string | ToolUse;

/** What every reply is billed for. No token is in two of these. */
export const BILL = { input: 1000, cacheRead: 400, cacheWrite: 200, output: 30, thought: 7 };
const PROMPT = BILL.input + BILL.cacheRead + BILL.cacheWrite;
const GENERATED = BILL.output + BILL.thought;
export const BILLED_TOKENS = PROMPT + GENERATED;

/** The events of a reply, and the path that asks for one. */
interface Dialect {
  path: RegExp;
  events(reply: Reply, id: string): object[];
  /** The events of a reply that the provider's safety filter has stopped. */
  blocked(id: string): object[];
}

/** The same events, with another reason for their end. */
function endingWith(events: object[], usual: string, reason: string): object[] {
  return JSON.parse(JSON.stringify(events).replace(`"${usual}"`, `"${reason}"`));
}

const anthropic: Dialect = {
  path: /\/messages$/,
  events(reply, id) {
    const isText = typeof reply === 'string';
    const usage = {
      input_tokens: BILL.input,
      cache_read_input_tokens: BILL.cacheRead,
      cache_creation_input_tokens: BILL.cacheWrite,
      output_tokens: GENERATED,
    };
    const message = { id, type: 'message', role: 'assistant', model: 'scripted', content: [] };
    const block = isText
      ? { type: 'text', text: '' }
      : { type: 'tool_use', id: `toolu_${id}`, name: reply.name, input: {} };
    const delta = isText
      ? { type: 'text_delta', text: reply }
      : { type: 'input_json_delta', partial_json: JSON.stringify(reply.input) };
    return [
      { type: 'message_start', message: { ...message, usage } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: isText ? 'end_turn' : 'tool_use' }, usage },
      { type: 'message_stop' },
    ];
  },
  blocked: (id) => endingWith(anthropic.events('I', id), 'end_turn', 'refusal'),
};

const usageMetadata = {
  promptTokenCount: PROMPT,
  cachedContentTokenCount: BILL.cacheRead,
  candidatesTokenCount: BILL.output,
  thoughtsTokenCount: BILL.thought,
  totalTokenCount: BILLED_TOKENS,
};

const google: Dialect = {
  path: /:streamGenerateContent$/,
  events(reply) {
    const part =
      typeof reply === 'string'
        ? { text: reply }
        : { functionCall: { name: reply.name, args: reply.input } };
    const candidate = { index: 0, content: { role: 'model', parts: [part] }, finishReason: 'STOP' };
    return [{ candidates: [candidate], usageMetadata }];
  },
  blocked: () => [{ candidates: [{ index: 0, finishReason: 'SAFETY' }], usageMetadata }],
};

const chatCompletions: Dialect = {
  path: /\/chat\/completions$/,
  events(reply, id) {
    const isText = typeof reply === 'string';
    const call = isText || { name: reply.name, arguments: JSON.stringify(reply.input) };
    const delta = isText
      ? { content: reply }
      : { tool_calls: [{ index: 0, id: `call_${id}`, type: 'function', function: call }] };
    const chunk = { id, object: 'chat.completion.chunk', created: 1, model: 'scripted' };
    const ending = { index: 0, delta: {}, finish_reason: isText ? 'stop' : 'tool_calls' };
    const usage = {
      prompt_tokens: PROMPT,
      prompt_tokens_details: { cached_tokens: BILL.cacheRead },
      completion_tokens: GENERATED,
      completion_tokens_details: { reasoning_tokens: BILL.thought },
      total_tokens: BILLED_TOKENS,
    };
    return [
      { ...chunk, choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
      { ...chunk, choices: [ending], usage },
    ];
  },
  blocked: (id) => endingWith(chatCompletions.events('', id), 'stop', 'content_filter'),
};

const responses: Dialect = {
  path: /\/responses$/,
  events(reply, id) {
    const usage = {
      input_tokens: PROMPT,
      input_tokens_details: { cached_tokens: BILL.cacheRead },
      output_tokens: GENERATED,
      output_tokens_details: { reasoning_tokens: BILL.thought },
      total_tokens: BILLED_TOKENS,
    };
    const around = (...events: object[]) => [
      { type: 'response.created', response: { id } },
      ...events,
      { type: 'response.completed', response: { id, usage } },
    ];
    if (typeof reply !== 'string') {
      const call = { call_id: id, name: reply.name, arguments: JSON.stringify(reply.input) };
      return around({
        type: 'response.output_item.done',
        item: { type: 'function_call', ...call },
      });
    }
    const message = { type: 'message', id: `msg_${id}`, role: 'assistant' };
    const content = [{ type: 'output_text', text: reply }];
    return around(
      { type: 'response.output_item.added', item: { ...message, content: [] } },
      { type: 'response.output_text.delta', delta: reply },
      { type: 'response.output_item.done', item: { ...message, content } },
    );
  },
  blocked(id) {
    const error = { code: 'invalid_prompt', message: 'The prompt was flagged for safety.' };
    return [
      { type: 'response.created', response: { id } },
      { type: 'response.failed', response: { id, error } },
    ];
  },
};

export const DIALECTS = [anthropic, google, chatCompletions, responses];
