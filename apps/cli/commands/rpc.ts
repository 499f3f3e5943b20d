import { type Command, InvalidArgumentError } from 'commander';
import { explain, invalidRequest } from '#api/error';
import { isObject } from '#appwire/protocol';
import { Rest } from '#cli/client/rest';
import { readStdin } from '#cli/terminal/input';
import { safeJsonText } from '#cli/terminal/text';
import { HOST_WORK } from '#client/client';
import { addCommand, examples } from './options.ts';

const MAX_PARAMS_KIB = 1024;
const HINT = `Give a JSON object, as in '{"limit": 10}'.`;

/** Returns the text as it was given, because parsing would round a 64-bit integer. */
async function readParams(given: string): Promise<string> {
  const text = (given === '-' ? await readStdin(MAX_PARAMS_KIB) : given).trim();
  let params: unknown;
  try {
    params = JSON.parse(text);
  } catch (error) {
    throw invalidRequest(`The params are not JSON: ${explain(error)}.`, HINT);
  }
  if (!isObject(params)) throw invalidRequest('The params are not an object.', HINT);
  return text;
}

async function call(method: string, given: string, options: { idempotencyKey?: string }) {
  const body = `{"method":${JSON.stringify(method)},"params":${await readParams(given)}}`;
  const { idempotencyKey } = options;
  const rest = await Rest.connect();
  const result = await rest.requestVerbatim('POST /v1/rpc', body, { ...HOST_WORK, idempotencyKey });
  process.stdout.write(`${safeJsonText(result)}\n`);
}

function idempotencyKeyOf(text: string): string {
  if (/^[!-~]{1,255}$/.test(text)) return text;
  throw new InvalidArgumentError('Give 1 to 255 ASCII characters, without spaces.');
}

export function addRpcCommand(program: Command): void {
  addCommand(program, 'rpc', 'make one AppWire request, and print its result as JSON')
    .argument('<method>', 'such as thread/list')
    .argument('[params]', 'a JSON object, or - for standard input', '{}')
    .option('--idempotency-key <key>', 'makes it safe to run the command again', idempotencyKeyOf)
    .addHelpText(
      'after',
      examples(
        'drover rpc evener/host/list',
        `drover rpc thread/list '{"limit": 10}'`,
        'drover rpc thread/start - --idempotency-key nightly-412 < params.json',
      ),
    )
    .action(call);
}
