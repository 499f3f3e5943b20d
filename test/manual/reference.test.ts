// `npm run reference` rewrites these pages.
import type { Command } from 'commander';
import { format, resolveConfig } from 'prettier';
import { expect, test } from 'vitest';
import { ERRORS } from '#api/error';
import { ROUTES_BY_TAG } from '#api/routes/index';
import type { RouteSpec } from '#api/routes/route';
import { buildProgram } from '#cli/program';
import { helpOf, leavesOf } from '#test/cli/commands';

async function expectPage(name: string, text: string) {
  const filepath = `docs/reference/${name}.md`;
  const page = await format(text, { ...(await resolveConfig(filepath)), filepath });
  await expect(page).toMatchFileSnapshot(`../../${filepath}`);
}

function commandSection([name, command]: [string, Command]) {
  const help = helpOf(command.configureHelp({ helpWidth: 110 })).replace(/^ +-h, --help .*\n/m, '');
  return `### ${name}\n\n\`\`\`text\n${help.trim()}\n\`\`\`\n`;
}

function routeRow([route, { scope, wholeFleet, summary }]: [string, RouteSpec]) {
  const token = !scope ? 'No token' : scope === 'any' ? 'Any token' : `\`${scope}\``;
  return `| \`${route}\` | ${summary} | ${token}${wholeFleet ? ', no selector' : ''} |`;
}

test('the page of commands is current (if not: npm run reference)', async () => {
  const groups = buildProgram()
    .commands.filter((group) => !group.name().startsWith('_'))
    .map((group) => {
      const sections = leavesOf(group, `drover ${group.name()}`).map(commandSection);
      return `## ${group.name()}\n\n${sections.join('\n')}`;
    });
  await expectPage(
    'commands',
    `# Every command

This is what \`--help\` prints for each command. [The command line](cli.md) explains what they share: finding the server,
output, exit statuses and retries. \`npm run reference\` writes this page from the source.

${groups.join('\n')}`,
  );
});

test('the page of routes is current (if not: npm run reference)', async () => {
  const sections = Object.entries(ROUTES_BY_TAG).map(([tag, routes]) => {
    const rows = Object.entries<RouteSpec>(routes).map(routeRow);
    return `## ${tag}\n\n| Route | What it does | Needs |\n|-|-|-|\n${rows.join('\n')}\n`;
  });
  await expectPage(
    'routes',
    `# Every route

[\`openapi.json\`](../../openapi.json) has each route's fields and an example, and a replica shows it at \`/docs\`.
[The REST API](api.md) explains paging, retries and errors, and [Tokens](../operate/tokens.md) the scopes.
\`npm run reference\` writes this page from the source.

${sections.join('\n')}`,
  );
});

test('the page of errors is current (if not: npm run reference)', async () => {
  const rows = Object.entries(ERRORS).map(
    ([code, { status, wire, retry }]) =>
      `| \`${code}\` | ${status} | ${wire[0]} | \`${wire[1]}\` | ${retry ? 'Yes' : ''} |`,
  );
  await expectPage(
    'errors',
    `# Every error

[The REST API](api.md#errors) gives an error's code as \`code\`, and [\`/rpc\`](appwire.md) as \`data.droverCode\`.
**Retry** marks the errors whose cause can go away by itself. Send the same \`Idempotency-Key\` or id again, so that the
call acts only once. \`npm run reference\` writes this page from the source.

| Code | HTTP status | AppWire code | \`evenerErrorInfo\` | Retry |
|-|-|-|-|-|
${rows.join('\n')}
`,
  );
});
