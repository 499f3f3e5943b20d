// A login that is saved on the host expires, and is renewed while the session lives.
import assert from 'node:assert/strict';
import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { newKey, type Stage } from './stage.ts';

const [FIRST_PROMPT, REMEMBERED] = ['Remember the word heron.', 'I remember it.'];
const EXPIRED = { trouble: 'error', status: 401, message: 'OAuth token has expired.' } as const;

/** Where each agent reads a key that its user has saved. */
const LOGINS: Record<string, (key: string) => [path: string, content: string]> = {
  claude: (key) => ['.claude/settings.json', JSON.stringify({ env: { ANTHROPIC_API_KEY: key } })],
  codex: (key) => [
    '.codex/auth.json',
    JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: key }),
  ],
  gemini: (key) => ['.gemini/.env', `GEMINI_API_KEY=${key}\n`],
  opencode: (key) => [
    '.local/share/opencode/auth.json',
    JSON.stringify({ anthropic: { type: 'api', key } }),
  ],
  qwen: (key) => ['.qwen/.env', `OPENAI_API_KEY=${key}\n`],
};

export async function loginStory(stage: Stage): Promise<void> {
  const { name, home, drover } = stage;
  let validKey = '';
  async function signIn(): Promise<void> {
    const [path, content] = LOGINS[name]!((validKey = newKey()));
    await mkdir(dirname(join(home, path)), { recursive: true });
    await writeFile(join(home, path), content);
  }
  stage.replyTo = ({ body, headers }) => {
    if (!headers.includes(validKey)) return EXPIRED;
    return body.includes(FIRST_PROMPT) ? REMEMBERED : 'The first prompt is missing.';
  };
  // Claude Code would try again for three minutes, and Gemini CLI reads no .env without trust.
  const env = 'CLAUDE_CODE_MAX_RETRIES = "0"\nGEMINI_CLI_TRUST_WORKSPACE = "true"\n';
  await appendFile(join(home, '.config/evener/hub.toml'), env);
  await signIn();
  const start = ['session', 'start', '--harness', name, '--cwd', join(home, 'project')];
  const ref = (await drover(...start)).trim();
  assert((await drover('session', 'send', ref, FIRST_PROMPT)).includes(REMEMBERED));

  validKey = newKey();
  const failure = await drover('session', 'send', ref, 'Go on.').then(
    (output) => assert.fail(`The turn with an expired login said: ${output}`),
    (error: { stderr: string }) => error.stderr,
  );
  assert.match(failure, /needs a login/);
  console.log(`  with an expired login: ${/needs a login.{0,80}/.exec(failure)?.[0]}`);

  await signIn();
  const answer = await drover('session', 'send', ref, 'Go on now.');
  assert(answer.includes(REMEMBERED), answer);
  console.log('  once it is renewed, the next turn works and has its context');
}
