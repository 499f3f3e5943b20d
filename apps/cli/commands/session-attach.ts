import type { Command } from 'commander';
import { invalidRequest } from '#api/error';
import { spellOut } from '#appwire/items';
import type { Escalation } from '#appwire/threads';
import { Rpc } from '#cli/client/rpc';
import { answerRequest, describeRequest, detailsOf, howToAnswer } from '#cli/sessions/approvals';
import { Attachment } from '#cli/sessions/attachment';
import { type Columns, Output } from '#cli/terminal/output';
import { pendingApprovals, wholeApproval } from '#client/session-calls';
import { examples, type JsonOption } from './options.ts';
import { withRef } from './session-argument.ts';

const COLUMNS: Columns<Escalation> = {
  REQUEST: (request) => request.escalationId,
  TOOL: (request) => request.tool,
  ACTION: (request) => spellOut(request.command ?? ''),
  PATH: (request) => spellOut(request.deniedPath),
  DETAILS: (request) => spellOut(request.outputSoFar ?? ''),
  'DENY ONLY': (request) => request.drover?.denyOnlyReason,
};

async function attach(ref: string, { json }: JsonOption) {
  if (json || !process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw invalidRequest(
      'This command is for a person at a terminal.',
      'In a script, use `drover session tail`, `send`, `approve` and `deny`.',
    );
  }
  using rpc = await Rpc.connect();
  await new Attachment(rpc, ref).run();
  // The feed would otherwise reconnect, and go on waiting for the session.
  process.exit(0);
}

async function list(ref: string, options: JsonOption) {
  using rpc = await Rpc.connect();
  const approvals: Escalation[] = [];
  for (const request of await pendingApprovals(rpc, ref))
    approvals.push(await wholeApproval(rpc, ref, request));
  const output = new Output(options);
  if (output.isJson || !process.stdout.isTTY || approvals.length === 0)
    return output.list({ approvals }, approvals, COLUMNS, 'Nothing waits for approval.');
  // A diff does not fit in a table.
  const blocks = approvals.map((request) =>
    [describeRequest(request), ...detailsOf(request), howToAnswer(ref, request)].join('\n'),
  );
  output.say(blocks.join('\n\n'));
}

async function answer(ref: string, id: string | undefined, approve: boolean, options: JsonOption) {
  using rpc = await Rpc.connect();
  const pending = await pendingApprovals(rpc, ref);
  const [request, another] = pending.filter((each) => id === undefined || each.escalationId === id);
  const listing = `\`drover session approvals ${ref}\` shows what is waiting.`;
  if (!request) {
    const which = id === undefined ? 'no request' : `no request ${id}`;
    throw invalidRequest(`${ref} has ${which} waiting for an answer.`, listing);
  }
  if (another) throw invalidRequest(`${pending.length} requests wait, so name one.`, listing);
  await answerRequest(rpc, ref, request, approve);
  const text = `${approve ? 'Approved' : 'Denied'} ${describeRequest(request)}`;
  new Output(options).result({ ref, approved: approve, request }, text);
}

/** `onSession` adds a command whose first argument is a session. */
export function addAttachCommands(onSession: (name: string, summary: string) => Command): void {
  onSession('attach', 'watch a session, send it prompts and answer its requests')
    .addHelpText('after', examples('drover session attach "$session"'))
    .action(withRef(attach));
  onSession('approvals', 'show all of each request that waits for an answer')
    .addHelpText('after', examples('drover session approvals "$session"'))
    .action(withRef(list));
  for (const [name, summary] of [
    ['approve', 'allow what the agent asks to do, this once'],
    ['deny', 'refuse what the agent asks to do'],
  ] as const) {
    onSession(name, summary)
      .argument('[request]', 'its id (default: the only one that waits)')
      .addHelpText('after', examples(`drover session ${name} "$session"`))
      .action(
        withRef((ref: string, id: string | undefined, options: JsonOption) =>
          answer(ref, id, name === 'approve', options),
        ),
      );
  }
}
