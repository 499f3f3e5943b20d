import { DroverError, invalidRequest } from '#api/error';
import { scan } from '#appwire/scan';
import { inSlices } from '#appwire/work';
import { MAX_DEPTH } from '#controller/rpc/method';

/** More values than fit in 1 MiB. Once parsed, a value takes up to 20 times its size in memory. */
const MAX_VALUES = 600_000;

/** Refuses a body that is too deep or too dense to parse. Bad syntax is left for the parser to name. */
export async function checkJsonBounds(body: string): Promise<void> {
  const bytes = Buffer.from(body.replace(/^\uFEFF/, ''));
  const values = await inSlices(scan(bytes, undefined, () => {}, MAX_DEPTH)).catch(
    (error: Error) => {
      if (error instanceof SyntaxError) return 0;
      throw invalidRequest(`The body is not usable JSON: ${error.message}.`);
    },
  );
  if (values > MAX_VALUES) {
    const message = `A JSON body may hold at most ${MAX_VALUES} values.`;
    throw new DroverError('too_large', message, 'Send less.');
  }
}
