// SSH authentication without any prompts.
import type { AnyAuthMethod } from 'ssh2';
import { type Fault, quotable } from './failure.ts';

const MAX_INTERACTIVE_STEPS = 4;

export interface Credentials {
  user: string;
  keys: readonly string[];
  agentSocket?: string;
}

type Refusal = Extract<Fault, { kind: 'loginRefused' }>;

/** Tries the methods that `ssh` would, in its order: none, each key, then keyboard-interactive without questions. */
export class Admission {
  readonly #credentials: Credentials;
  readonly #onQuestion: () => void;
  readonly #untried: AnyAuthMethod[];
  #last: AnyAuthMethod | undefined;
  #wanted: string[] = [];
  #keysOffered = 0;
  #acceptedKey: string | undefined;
  #hasPassedWithKey = false;
  #interactiveSteps = 0;
  #mayInteract = true;
  #question: string | undefined;
  agentTrouble: string | undefined;

  /** `onQuestion` must end the login: a made-up answer would count as a wrong password. */
  constructor(credentials: Credentials, onQuestion: () => void) {
    const { user: username, keys, agentSocket } = credentials;
    this.#credentials = credentials;
    this.#onQuestion = onQuestion;
    this.#untried = keys.map((key) => ({ type: 'publickey', username, key }));
    if (agentSocket) this.#untried.push({ type: 'agent', username, agent: agentSocket });
  }

  /** Takes the server's answer to the last method. False if nothing is left to try. */
  next(wanted: string[] | null, partly: boolean | null): AnyAuthMethod | false {
    const username = this.#credentials.user;
    if (!this.#last) return (this.#last = { type: 'none', username });
    this.#wanted = wanted ?? [];
    const wantsKey = this.#wanted.includes('publickey');
    // ssh2 does not report an RSA key's partial success. It shows only in the methods that the server wants next.
    if (this.#last.type === 'publickey' && (partly || (!wantsKey && this.#wanted.length > 0))) {
      this.#acceptedKey = this.keyOnSuccess();
      this.#hasPassedWithKey = true;
    }
    if (partly) this.#mayInteract = this.#interactiveSteps < MAX_INTERACTIVE_STEPS;

    const offer = wantsKey ? this.#untried.shift() : undefined;
    if (offer) {
      if (offer.type === 'publickey') this.#keysOffered += 1;
      return (this.#last = offer);
    }
    // ssh2 does not report the server's answers to an agent's keys, one of which may have been accepted.
    const mayBeWanted = this.#last.type === 'agent' && this.agentTrouble === undefined;
    if (!this.#mayInteract || !(mayBeWanted || this.#wanted.includes('keyboard-interactive'))) {
      return false;
    }
    this.#mayInteract = false;
    this.#interactiveSteps += 1;
    return (this.#last = {
      type: 'keyboard-interactive',
      username,
      // ssh2 answers by itself where there are no prompts.
      prompt: (_name, _instructions, _language, [first]) => {
        this.#question = quotable(first?.prompt ?? '');
        this.#onQuestion();
      },
    });
  }

  /** The first of the private keys that counted towards the login, once it has succeeded. */
  keyOnSuccess(): string | undefined {
    const { keys } = this.#credentials;
    const last = this.#last?.type === 'publickey' ? keys[this.#keysOffered - 1] : undefined;
    return this.#acceptedKey ?? last;
  }

  /** The server has hung up at its `MaxAuthTries`. */
  cutOff(): Refusal {
    const tooMany = 'the agent has more keys than its MaxAuthTries';
    return {
      kind: 'loginRefused',
      hint: this.#last?.type === 'agent' ? tooMany : undefined,
      cutOffAfter: this.#untried.length > 0 ? this.#keysOffered : undefined,
    };
  }

  refusal(): Refusal {
    const kind = 'loginRefused';
    const wantsKey = this.#wanted.includes('publickey');
    const methods = quotable(this.#wanted.filter((name) => name !== 'publickey').join(' or '));
    const asks =
      this.#question === undefined
        ? `asks for ${wantsKey ? 'a second key' : methods}`
        : `asks "${this.#question}"`;
    if (this.#hasPassedWithKey) return { kind, demand: `it accepts the key, and then ${asks}` };
    if (!wantsKey) return { kind, demand: methods ? `it ${asks}` : 'it offers no way to log in' };
    if (this.agentTrouble) return { kind, hint: `ssh-agent: ${this.agentTrouble}` };
    const lacking = this.#wanted.filter((name) => /^(gssapi-with-mic|hostbased)$/.test(name));
    const other = lacking.length > 0 && `Drover cannot use its ${lacking.join(' or ')}`;
    return { kind, hint: this.#question === undefined ? other || undefined : `next it ${asks}` };
  }
}
