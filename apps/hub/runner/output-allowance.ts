const MAX_TURN_OUTPUT_MIB = 1024;

/** How much more the tools of one turn may print. */
export class OutputAllowance {
  #left = MAX_TURN_OUTPUT_MIB * 1024 * 1024;

  /** Passes on as much of `bytes` as is allowed, and throws if that is not all. */
  spend(bytes: Buffer, keep: (allowed: Buffer) => void): void {
    const allowed = bytes.subarray(0, this.#left);
    this.#left -= allowed.length;
    keep(allowed);
    if (allowed.length === bytes.length) return;
    const limit = `${MAX_TURN_OUTPUT_MIB} MiB, the limit`;
    throw new Error(`This turn's output reached ${limit}. Send such output to a file.`);
  }
}
