// An operator who never rests: deploys, restarts, edits and pushes, through any replica.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dice } from './dice.ts';
import { RELEASES, type SoakHost, type Stage } from './stage.ts';

const ATTEMPTS = 4;

export class Operator {
  /** The operations that Drover said it had accepted. */
  readonly accepted = new Set<string>();
  readonly done = { edits: 0, pushes: 0 };
  /** Answers that no fault excuses. */
  readonly surprises: string[] = [];

  constructor(readonly stage: Stage) {}

  async work(dice: Dice, ending: AbortSignal): Promise<void> {
    const deploy = (host: SoakHost) => this.#deploy(host, dice);
    const restart = (host: SoakHost) => this.#restart(host, dice);
    const edit = (host: SoakHost) => this.#edit(host, dice);
    const push = (host: SoakHost) => this.#push(host, dice);
    const chores = [deploy, deploy, deploy, restart, restart, edit, push];
    while (!ending.aborted) {
      await dice.pick(chores)(dice.pick(this.stage.hosts));
      await sleep(dice.between(0, 3000));
    }
  }

  /** Sends it again when the answer is lost. Undefined if it was refused, or never answered. */
  async #send(dice: Dice, method: string, path: string, body: object): Promise<any> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const answer = await this.stage
        .api(dice)
        .send(method, path, body)
        .catch(() => undefined);
      if (answer?.status === 500)
        this.surprises.push(`${method} ${path}: ${JSON.stringify(answer.body)}`);
      if (answer && answer.status !== 503) return answer.status < 300 ? answer.body : undefined;
      await sleep(500);
    }
    return undefined;
  }

  async #start(dice: Dice, path: string, body: object): Promise<void> {
    const operation = await this.#send(dice, 'POST', path, { ...body, operationId: randomUUID() });
    if (operation) this.accepted.add(operation.id);
  }

  async #deploy({ name }: SoakHost, dice: Dice): Promise<void> {
    const planned = await this.#send(dice, 'POST', `/v1/hosts/${name}/plan`, {
      version: dice.pick(RELEASES),
    });
    if (planned?.token)
      await this.#start(dice, `/v1/hosts/${name}/deploy`, { token: planned.token });
  }

  #restart({ name }: SoakHost, dice: Dice): Promise<void> {
    return this.#start(dice, `/v1/hosts/${name}/restart`, {});
  }

  async #edit({ name, home }: SoakHost, dice: Dice): Promise<void> {
    const roots = [home, `/root-${dice.between(1, 1e6)}`];
    if (await this.#send(dice, 'PATCH', `/v1/hosts/${name}`, { roots, mutationId: randomUUID() }))
      this.done.edits += 1;
    await this.#attach(name, dice);
  }

  async #attach(name: string, dice: Dice): Promise<void> {
    await this.#send(dice, 'POST', `/v1/hosts/${name}/attach`, {});
  }

  /** An edit leaves a host unattached, and a fault may have spoilt the attach that followed it. */
  async attachEdited(dice: Dice): Promise<void> {
    const edited = await this.stage.fleet.sql(`select name from hosts where intent = 'new'`);
    await Promise.all(edited.map(({ name }) => this.#attach(name, dice)));
  }

  async #push({ name }: SoakHost, dice: Dice): Promise<void> {
    await this.#send(dice, 'PUT', '/v1/credentials/anthropic', {
      value: `made-up-${randomUUID()}`,
    });
    if (await this.#send(dice, 'POST', '/v1/credential-pushes', { hosts: [name] }))
      this.done.pushes += 1;
  }
}
