// Writes openapi.json as a replica serves it, and from that the types of the CLI's client.
// With --check it writes nothing, and fails if either file is stale.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { compile } from 'json-schema-to-typescript';
import { format, resolveConfig } from 'prettier';

const root = fileURLToPath(new URL('..', import.meta.url));
/** The first start may have to install Postgres and Redis. */
const SERVE_TIMEOUT_MS = 15 * 60_000;

async function servedDocument() {
  const dir = await mkdtemp(join(tmpdir(), 'drover-openapi-'));
  // Under root, Postgres runs as another user.
  await chmod(dir, 0o711);
  const outside = Object.entries(process.env).filter(
    ([name]) => !/^(DATABASE_URL|REDIS_URL|DROVER_(?!PROGRAMS))/.test(name),
  );
  const settings = { DROVER_DATA_DIR: join(dir, 'data'), DROVER_LISTEN: '127.0.0.1:0' };
  const server = spawn(process.execPath, [join(root, 'dist/drover.js'), 'serve'], {
    env: { ...Object.fromEntries(outside), ...settings },
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: SERVE_TIMEOUT_MS,
  });
  const ended = once(server, 'exit');
  try {
    for await (const line of createInterface(server.stdout)) {
      const { msg, url } = JSON.parse(line);
      if (msg !== 'listening') continue;
      const response = await fetch(`${url}/openapi.json`);
      if (response.ok) return await response.json();
      throw new Error(`/openapi.json answered ${await response.text()}`);
    }
    throw new Error('`drover serve` ended before it listened.');
  } finally {
    server.stdout.resume();
    server.kill();
    await ended;
    await rm(dir, { recursive: true, force: true });
  }
}

/** An object schema from `[name, schema, isRequired]` rows. Rows without a schema are left out. */
function objectOf(rows) {
  const fields = rows.filter(([, schema]) => schema);
  if (fields.length === 0) return undefined;
  return {
    type: 'object',
    properties: Object.fromEntries(fields),
    required: fields.filter(([, , isRequired]) => isRequired).map(([name]) => name),
  };
}

function routeSchema({ parameters = [], requestBody, responses }) {
  const part = (place) =>
    objectOf(parameters.filter((p) => p.in === place).map((p) => [p.name, p.schema, p.required]));
  const json = (message) => message?.content?.['application/json']?.schema;
  const replies = Object.values(responses).map(json).filter(Boolean);
  const query = part('query');
  const rows = [
    ['params', part('path'), true],
    ['query', query, query?.required.length > 0],
    ['body', json(requestBody), requestBody?.required],
    ['reply', replies.length > 1 ? { anyOf: replies } : replies[0], true],
  ];
  return objectOf(rows) ?? { type: 'object' };
}

function clientTypes({ paths, components }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [
      `${method.toUpperCase()} ${path}`,
      routeSchema(operation),
      true,
    ]),
  );
  const text = JSON.stringify({ ...objectOf(routes), $defs: components.schemas }, (_key, value) =>
    // With a description of its own, a reference would become a second type.
    value?.$ref ? { $ref: value.$ref.replace('components/schemas', '$defs') } : value,
  );
  return compile(JSON.parse(text), 'Routes', {
    bannerComment: '// Generated from openapi.json by `npm run openapi`. Do not edit.',
    additionalProperties: false,
    ignoreMinAndMaxItems: true,
    format: false,
  });
}

const document = await servedDocument();
const files = {
  'openapi.json': JSON.stringify(document),
  'apps/cli/client/routes.generated.ts': await clientTypes(document),
};
for (const [name, text] of Object.entries(files)) {
  const filepath = join(root, name);
  const fresh = await format(text, { ...(await resolveConfig(filepath)), filepath });
  if (!process.argv.includes('--check')) await writeFile(filepath, fresh);
  else if (fresh !== (await readFile(filepath, 'utf8').catch(() => undefined))) {
    console.error(`${name} is stale. Run \`npm run openapi\` and commit the result.`);
    process.exitCode = 1;
  }
}
