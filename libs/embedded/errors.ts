/** A private server could not be installed or started. The message ends with the next step. */
export class SetupError extends Error {
  readonly code = 'setup_failed';
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && 'code' in error && error.code === code;
}

/** For `.catch()`: a missing file becomes `undefined`, and any other failure stays one. */
export function ignoreMissing(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT')) throw error;
  return undefined;
}

export function lastLines(output: string): string {
  return output.trim().split('\n').slice(-15).join('\n');
}
