import { setImmediate as yieldTurn } from 'node:timers/promises';
import type { AnyMessage, Stream } from '@agentclientprotocol/sdk';
import { splitLines } from '#appwire/lines';
import { FrameFinder } from './frames.ts';
import type { AgentProcess } from './process.ts';

const MIB = 1024 * 1024;
const MAX_MESSAGE_MIB = 16;
/** Room for a prompt with as many images as it may have. */
const MAX_UNREAD_MIB = 128;
/** An agent that floods its output always has more to read, so reading must pause for interrupts and deadlines. */
const MAX_STRETCH_MS = 10;

/** The agent has exceeded a limit. The message is written to follow the agent's name. */
export class LimitExceeded extends Error {}

/**
 * The agent's stdio as a stream for the SDK. The SDK's `ndJsonStream` buffers without limit; this makes a fast agent
 * wait.
 */
export function wireTo(agent: AgentProcess): Stream {
  const { stdin } = agent.child;
  const finder = new FrameFinder((noise) => agent.noteOutput(noise));
  const messages = messagesOf(agent, finder);
  return {
    readable: new ReadableStream<AnyMessage>({
      async pull(controller) {
        const next = await messages.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
    }),
    writable: new WritableStream<AnyMessage>({
      write(message) {
        if (stdin.writableLength > MAX_UNREAD_MIB * MIB) {
          throw new LimitExceeded(`left over ${MAX_UNREAD_MIB} MiB of its input unread`);
        }
        const text = JSON.stringify(message);
        finder.noteSent(text);
        stdin.write(`${text}\n`);
      },
    }),
  };
}

async function* messagesOf(
  agent: AgentProcess,
  finder: FrameFinder,
): AsyncGenerator<AnyMessage, void> {
  const lines: string[] = [];
  const feed = splitLines((line) => lines.push(line), MAX_MESSAGE_MIB * MIB);
  let pausedAt = performance.now();
  for await (const chunk of agent.child.stdout) {
    try {
      feed(chunk as Buffer);
    } catch {
      throw new LimitExceeded(`sent a message of over ${MAX_MESSAGE_MIB} MiB`);
    }
    for (const line of lines.splice(0)) {
      if (performance.now() - pausedAt > MAX_STRETCH_MS) {
        await yieldTurn();
        pausedAt = performance.now();
      }
      yield* finder.framesIn(line);
    }
  }
  // The last line may lack a newline.
  feed(Buffer.from('\n'));
  for (const line of lines) yield* finder.framesIn(line);
}
