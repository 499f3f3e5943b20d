import { type Command, Option } from 'commander';
import { DroverError, invalidRequest } from '#api/error';
import type {
  Attempt,
  DeliveryQuery,
  DeliveryView,
  IssuedWebhook,
  UpdateWebhookBody,
  WebhookView,
} from '#api/webhooks';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { type Confirmable, confirm } from '#cli/terminal/prompt';
import { count } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption, seconds, upTo, yesOption } from './options.ts';

/** Longer than the server waits for a ping at the longest timeout that it can be given. */
const PING_TIMEOUT_MS = 150_000;
const ID = 'b3e1f0c4-72aa-4d19-9c5e-08f6a2d7e541';

const COLUMNS: Columns<WebhookView> = {
  ID: (webhook) => webhook.id,
  URL: (webhook) => webhook.url,
  STATE: (webhook) => (webhook.paused ? 'paused' : webhook.suspended ? 'suspended' : 'active'),
  TYPES: (webhook) => webhook.types.join(','),
  SELECTOR: (webhook) => webhook.selector,
  PENDING: (webhook) => webhook.pending,
  DESCRIPTION: (webhook) => webhook.description,
};

function outcomeOf(attempt: Attempt | undefined): string | undefined {
  return (
    attempt && (attempt.error ?? `The endpoint answered ${attempt.status} in ${attempt.ms} ms.`)
  );
}

const DELIVERY_COLUMNS: Columns<DeliveryView> = {
  ID: (delivery) => delivery.id,
  CREATED: (delivery) => delivery.createdAt,
  EVENT: (delivery) => delivery.event.type,
  HOST: (delivery) => delivery.event.host,
  STATE: (delivery) => delivery.state,
  ATTEMPTS: (delivery) => delivery.attemptCount,
  NEXT: (delivery) => delivery.nextAttemptAt,
  LAST: (delivery) => outcomeOf(delivery.attempts.at(-1)),
};

function typesOption(): Option {
  return new Option(
    '--type <types>',
    'such as operation.finished or host.*; may be repeated',
  ).argParser((text: string, earlier?: string[]) => [...(earlier ?? []), ...text.split(',')]);
}

function showSecret(options: JsonOption, issued: IssuedWebhook): void {
  if (issued.secret === undefined) {
    const message = `Webhook ${issued.id} has a new secret, but the answer with it was lost.`;
    throw new DroverError(
      'outcome_unknown',
      message,
      `Run \`drover webhook rotate ${issued.id}\`.`,
    );
  }
  new Output(options).details(issued, { ID: issued.id, Secret: issued.secret });
  note('This secret is not shown again. The receiver checks signatures with it.');
}

interface Fields extends JsonOption {
  type?: string[];
  description?: string;
}

async function add(url: string, options: Fields & { selector?: string }) {
  const { type: types, selector, description } = options;
  const body = { url, types, selector, description };
  showSecret(options, await (await Rest.connect()).request('POST /v1/webhooks', { body }));
}

async function list(options: JsonOption) {
  const webhooks = await (await Rest.connect()).list('GET /v1/webhooks', 'webhooks');
  new Output(options).list({ webhooks }, webhooks, COLUMNS, 'No webhooks.');
}

async function change(id: string, options: JsonOption, body: UpdateWebhookBody, verb: string) {
  const rest = await Rest.connect();
  const changed = await rest.request('PATCH /v1/webhooks/{id}', { params: { id }, body });
  new Output(options).result(changed, `${verb} the webhook to ${changed.url}.`);
}

function update(id: string, options: Fields & { url?: string }) {
  const { url, type: types, description } = options;
  if ((url ?? types ?? description) === undefined) {
    throw invalidRequest('There is nothing to change.', 'Give --url, --type or --description.');
  }
  return change(id, options, { url, types, description }, 'Updated');
}

async function remove(id: string, options: Confirmable & JsonOption) {
  const rest = await Rest.connect();
  const { url, pending } = await rest.request('GET /v1/webhooks/{id}', { params: { id } });
  await confirm(
    options,
    `Remove the webhook to ${url}, its log and ${count(pending, 'unsent event')}?`,
  );
  const removed = await rest.request('DELETE /v1/webhooks/{id}', { params: { id } });
  new Output(options).result(removed, `Removed the webhook to ${url}.`);
}

async function rotate(id: string, options: JsonOption & { overlap?: number }) {
  const input = { params: { id }, body: { overlapSec: options.overlap } };
  const issued = await (await Rest.connect()).request('POST /v1/webhooks/{id}/rotate', input);
  showSecret(options, issued);
  const { overlapEndsAt } = issued;
  note(overlapEndsAt ? `The old one also signs until ${overlapEndsAt}.` : 'The old one has ended.');
}

async function takeOver(id: string, options: JsonOption) {
  const rest = await Rest.connect();
  const taken = await rest.request('POST /v1/webhooks/{id}/take-over', { params: { id } });
  new Output(options).result(taken, 'It now ends with your token, not with its creator.');
}

async function ping(id: string, options: JsonOption) {
  const input = { params: { id }, timeoutMs: PING_TIMEOUT_MS };
  const delivery = await (await Rest.connect()).request('POST /v1/webhooks/{id}/ping', input);
  const outcome = outcomeOf(delivery.attempts.at(-1));
  new Output(options).result(
    delivery,
    outcome ?? 'No worker has sent it yet. See `drover doctor`.',
  );
  if (delivery.state !== 'delivered') process.exitCode = 1;
}

async function deliveries(id: string, options: JsonOption & DeliveryQuery) {
  const { state, limit, cursor } = options;
  const input = { params: { id }, query: { state, limit, cursor } };
  const page = await (await Rest.connect()).request('GET /v1/webhooks/{id}/deliveries', input);
  new Output(options).list(page, page.deliveries, DELIVERY_COLUMNS, 'No deliveries.');
  if (page.nextCursor && !options.json) note(`There are more: add --cursor ${page.nextCursor}.`);
}

async function redeliver(id: string, deliveryId: string | undefined, options: JsonOption) {
  const [rest, output] = [await Rest.connect(), new Output(options)];
  if (deliveryId === undefined) {
    const result = await rest.request('POST /v1/webhooks/{id}/redeliver', { params: { id } });
    return output.result(result, `Queued ${count(result.queued, 'failed event')} again.`);
  }
  const route = 'POST /v1/webhooks/{id}/deliveries/{deliveryId}/redeliver';
  output.result(await rest.request(route, { params: { id, deliveryId } }), 'Queued it again.');
}

export function addWebhookCommands(program: Command): void {
  const webhook = program.command('webhook').description('send signed events to your endpoints');
  const command = (usage: string, summary: string, ...shown: string[]): Command =>
    addCommand(webhook, usage, summary).addHelpText(
      'after',
      examples(...shown.map((example) => `drover webhook ${example}`)),
    );
  const url = 'https://ci.example.com/hooks/drover';

  command(
    'add <url>',
    'send events to a URL, and show its secret once',
    `add ${url} --type operation.finished --selector env=prod`,
  )
    .addOption(typesOption())
    .option('--selector <labels>', 'only events of the hosts that have all these labels')
    .option('--description <text>', 'what it is for')
    .action(add);

  command('list', 'list the webhooks that you manage', 'list').action(list);

  command('update <id>', 'change its URL, types or description', `update ${ID} --type 'host.*'`)
    .option('--url <url>', 'pending deliveries go there too')
    .addOption(typesOption())
    .option('--description <text>', 'what it is for')
    .action(update);

  command('pause <id>', 'hold its events back', `pause ${ID}`).action(
    (id: string, options: JsonOption) => change(id, options, { paused: true }, 'Paused'),
  );

  command('resume <id>', 'send the events that were held back, and go on', `resume ${ID}`).action(
    (id: string, options: JsonOption) => change(id, options, { paused: false }, 'Resumed'),
  );

  command('ping <id>', 'send a test event; exits 1 unless it is accepted', `ping ${ID}`).action(
    ping,
  );

  command(
    'deliveries <id>',
    'show its delivery log, newest first',
    `deliveries ${ID} --state failed`,
  )
    .addOption(
      new Option('--state <state>', 'only these').choices(['pending', 'delivered', 'failed']),
    )
    .option('--limit <count>', 'how many (default: 50)', upTo(200))
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(deliveries);

  command(
    'redeliver <id> [delivery]',
    'send one delivery again, or all that failed',
    `redeliver ${ID}`,
  ).action(redeliver);

  command('rotate <id>', 'give it a new secret', `rotate ${ID} --overlap 1h`)
    .option('--overlap <duration>', 'how long the old secret also signs (default: 24h)', seconds)
    .action(rotate);

  command('take-over <id>', 'keep it when its creator is revoked', `take-over ${ID}`).action(
    takeOver,
  );

  command('remove <id>', 'remove it and its delivery log', `remove ${ID} --yes`)
    .addOption(yesOption())
    .action(remove);
}
