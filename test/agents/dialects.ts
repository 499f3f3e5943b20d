// The least of each provider's streaming API that an agent accepts as a model's reply.

export interface ToolUse {
  name: string;
  input: object;
}

export type Reply = string | ToolUse;

/** The events of a reply, and the path that asks for one. */
interface Dialect {
  path: RegExp;
  events(reply: Reply, id: string): object[];
}

const anthropic: Dialect = {
  path: /\/messages$/,
  events(reply, id) {
    const isText = typeof reply === 'string';
    const usage = { input_tokens: 10, output_tokens: 5 };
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
};

const google: Dialect = {
  path: /:streamGenerateContent$/,
  events(reply) {
    const part =
      typeof reply === 'string'
        ? { text: reply }
        : { functionCall: { name: reply.name, args: reply.input } };
    const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 };
    const candidate = { index: 0, content: { role: 'model', parts: [part] }, finishReason: 'STOP' };
    return [{ candidates: [candidate], usageMetadata }];
  },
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
    const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
    return [
      { ...chunk, choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
      { ...chunk, choices: [ending], usage },
    ];
  },
};

const responses: Dialect = {
  path: /\/responses$/,
  events(reply, id) {
    const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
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
};

export const DIALECTS = [anthropic, google, chatCompletions, responses];
