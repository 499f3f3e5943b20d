/** One big frame's part of a budget. */
export interface Claim {
  /** The frame has reached this size. */
  grow(bytes: number): void;
  /** The frame is whole. Its bytes count until `release`. */
  complete(): void;
  release(): void;
}

export type Sender = 'client' | 'host';

interface Arriving {
  bytes: number;
  allowed: boolean;
  readonly sender: Sender;
  readonly onChange: (allowed: boolean) => void;
}

/**
 * Limits the memory held by big frames. Past the limit, every sender but the oldest must wait. If that one waited too,
 * half-received frames could fill the budget for ever. A client's frame counts until its host has answered, so one
 * host's frame at a time is also let through.
 */
export class ByteBudget {
  readonly #limit: number;
  readonly #arriving = new Set<Arriving>();
  #total = 0;
  readonly #whole: Record<Sender, number> = { client: 0, host: 0 };

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `onChange` is called when the sender must wait, and when it may continue. */
  claim(sender: Sender, onChange: (allowed: boolean) => void): Claim {
    const frame: Arriving = { bytes: 0, allowed: true, sender, onChange };
    this.#arriving.add(frame);
    const stopArriving = (): void => {
      if (!this.#arriving.delete(frame)) return;
      this.#whole[sender] += frame.bytes;
      if (!frame.allowed) onChange(true);
    };
    return {
      grow: (bytes) => {
        this.#total += bytes - frame.bytes;
        frame.bytes = bytes;
        this.#review();
      },
      complete: () => {
        stopArriving();
        this.#review();
      },
      release: () => {
        stopArriving();
        this.#total -= frame.bytes;
        this.#whole[sender] -= frame.bytes;
        frame.bytes = 0;
        this.#review();
      },
    };
  }

  #review(): void {
    let mayOverdraw = this.#whole.client + this.#whole.host < this.#limit;
    let hostMayOverdraw = this.#whole.host === 0;
    for (const frame of this.#arriving) {
      const isHosts = frame.sender === 'host';
      const allowed = this.#total <= this.#limit || mayOverdraw || (isHosts && hostMayOverdraw);
      mayOverdraw = false;
      if (isHosts) hostMayOverdraw = false;
      if (allowed === frame.allowed) continue;
      frame.allowed = allowed;
      frame.onChange(allowed);
    }
  }
}

/** Shared by every client and host of this process, as its memory is. */
export const FRAME_BUDGET: ByteBudget = new ByteBudget(256 * 1024 * 1024);
