import { createInterface } from 'node:readline';
import { DroverError, invalidRequest } from '#api/error';
import { statusOf } from './exit.ts';
import { note, Output } from './output.ts';
import { safeText } from './text.ts';

/** As long as a plan's token lasts. */
const ANSWER_TIMEOUT_MINUTES = 5;

export interface Confirmable {
  yes?: boolean;
}

/** The end of input is an empty answer. */
function ask(question: string, typing: 'shown' | 'hidden'): Promise<string> {
  const prompt = safeText(question);
  // With no output to echo to, readline still takes the terminal out of echo mode.
  const output = typing === 'shown' ? process.stderr : undefined;
  const lines = createInterface({ input: process.stdin, output, prompt, terminal: true });
  if (output) lines.prompt();
  else process.stderr.write(prompt);

  return new Promise((resolve, reject) => {
    let answer: string | undefined;
    const deadline = setTimeout(() => {
      const message = `There was no answer in ${ANSWER_TIMEOUT_MINUTES} minutes.`;
      reject(new DroverError('timed_out', message, 'Run the command again.'));
      lines.close();
    }, ANSWER_TIMEOUT_MINUTES * 60_000);
    lines.once('line', (line) => {
      answer = line;
      lines.close();
    });
    lines.once('SIGINT', () => {
      lines.close();
      process.exit(statusOf('SIGINT'));
    });
    lines.once('close', () => {
      clearTimeout(deadline);
      if (!output || answer === undefined) process.stderr.write('\n');
      resolve(answer ?? '');
    });
  });
}

export function askSecret(question: string): Promise<string> {
  return ask(question, 'hidden');
}

export function requireWayToConfirm({ yes }: Confirmable): void {
  if (yes || process.stdin.isTTY) return;
  throw invalidRequest(
    'This command asks before it acts, and there is no terminal to ask on.',
    'Add --yes to go ahead.',
  );
}

/** For a choice that has a safe "no", which is also the answer when there is nobody to ask. */
export async function agrees({ yes }: Confirmable, question: string): Promise<boolean> {
  if (yes) return true;
  if (!process.stdin.isTTY) return false;
  return /^y(es)?$/i.test((await ask(`${question} [y/N] `, 'shown')).trim());
}

/** Shows the text next to the question, even if stdout is redirected to a file. */
export function showBeforeAsking(options: Confirmable & { json?: boolean }, text: string): void {
  if (options.yes) new Output(options).say(text);
  else note(text);
}

/** Throws unless the operator agrees. */
export async function confirm(options: Confirmable, question: string): Promise<void> {
  requireWayToConfirm(options);
  if (await agrees(options, question)) return;
  throw invalidRequest('Nothing was changed.', 'Answer "y" to go ahead.');
}
