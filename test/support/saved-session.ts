import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The four transcript lines of a finished turn, as the first build of the hub wrote them. */
function linesOfTurn(index: number) {
  const id = `turn_m${index + 1}`;
  const turn = { id, itemsView: 'fragment', status: 'inProgress', startedAt: 1 };
  const place = (entry: number) => ({
    id: `item_${entry}`,
    turnId: id,
    transcriptKey: `apptranscript-item-v2:${id}:${entry - 1}:0`,
    position: { entry, item: 0 },
  });
  const text = `echo ${index}`;
  const message = { type: 'userMessage', text, ...place(4 * index + 1), status: 'completed' };
  const tool = { type: 'commandExecution', ...place(4 * index + 2), description: text };
  return [
    { turn, items: [message], mutation: { id, paramsHash: 'of another request' } },
    { turn, items: [{ ...tool, status: 'inProgress' }] },
    { turn, items: [{ ...tool, status: 'completed', output: `${index}\n`, exitCode: 0 }] },
    { turn: { ...turn, status: 'completed', completedAt: 2, durationMs: 1 }, items: [] },
  ];
}

/** Writes a saved session of the bundled hub, with two items a turn, and returns its id. */
export function saveSession(
  host: { home: string; stateRoot: string },
  turnCount: number,
  updatedAt: number,
  cwd = host.home,
) {
  const id = randomUUID();
  const directory = join(host.stateRoot, 'sessions', id);
  const write = (name: string, lines: object[]) =>
    writeFileSync(join(directory, name), lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
  mkdirSync(directory, { recursive: true });
  write('session.json', [{ format: 1, harness: 'shell', cwd, createdAt: 1 }]);
  write('summary.json', [{ format: 1, boots: 1, preview: 'echo 0', turnCount, updatedAt }]);
  write('transcript.jsonl', Array.from({ length: turnCount }, (_, i) => linesOfTurn(i)).flat());
  return id;
}
