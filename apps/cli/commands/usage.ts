import { text as readText } from 'node:stream/consumers';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { invalidRequest } from '#api/error';
import type { BudgetPeriod, BudgetView, UsageQuery, UsageRow, UsageTotal } from '#api/usage';
import { describeBudgetGaps, describeTokenGaps, lacksTokens, qualified } from '#api/usage-gaps';
import { Rest } from '#cli/client/rest';
import { type Columns, note, Output } from '#cli/terminal/output';
import { count } from '#cli/terminal/text';
import { addCommand, examples, type JsonOption } from './options.ts';

type Filters = Pick<UsageQuery, 'selector' | 'project' | 'model'>;
type UsageOptions = JsonOption & Filters & Pick<UsageQuery, 'from' | 'to' | 'host'>;

interface BudgetOptions extends JsonOption, Filters {
  period: BudgetPeriod;
  tokens?: number;
  cost?: number;
  currency: string;
}

const AMOUNTS: Columns<UsageTotal> = {
  TURNS: (row) => row.turns,
  INPUT: (row) => tokensOf(row, row.inputTokens),
  OUTPUT: (row) => tokensOf(row, row.outputTokens),
  CACHED: (row) => tokensOf(row, row.cacheReadTokens),
  TOTAL: (row) => tokensOf(row, row.totalTokens),
  COST: costOf,
};

const BUDGET_COLUMNS: Columns<BudgetView> = {
  NAME: (budget) => budget.name,
  PERIOD: (budget) => budget.period,
  SPENT: (budget) => ofBudget(budget, amountOf(budget.spent, budget.unit)),
  LIMIT: (budget) => amountOf(budget.limit, budget.unit),
  USED: (budget) => ofBudget(budget, `${budget.percent}%`),
  STATE: (budget) => budget.state,
  COVERS: ({ selector, project, model }) =>
    [selector, project, model].filter(Boolean).join(' ') || 'everything',
};

/** These come last, and only where a row has one, so that the other columns keep their places. */
function furtherColumns(total: UsageTotal): Columns<UsageTotal> {
  const columns: Columns<UsageTotal> = {};
  if (total.cacheWriteTokens > 0)
    columns.CACHE_WRITES = (row) => tokensOf(row, row.cacheWriteTokens);
  if (lacksTokens(total)) columns.INCOMPLETE = describeTokenGaps;
  return columns;
}

/** It stays a number for scripts. The column INCOMPLETE says where it is a lower bound. */
function tokensOf(row: UsageTotal, tokens: number): string {
  return qualified(tokens, String(tokens), lacksTokens(row), '');
}

function ofBudget({ spent, incompleteTurns }: BudgetView, text: string): string {
  return qualified(spent, text, incompleteTurns > 0, '');
}

function amountOf(amount: number, unit: string): string {
  return `${unit === 'tokens' ? amount : amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)} ${unit}`;
}

function costOf({ cost }: UsageTotal): string {
  return Object.entries(cost)
    .map(([currency, amount]) => amountOf(amount, currency))
    .join(' + ');
}

function summaryOf(total: UsageTotal): string {
  const { totalTokens, turnsWithoutCost } = total;
  let tokens = count(totalTokens, 'token');
  if (lacksTokens(total)) {
    const known = totalTokens > 0 ? `at least ${tokens}` : 'an unknown number of tokens';
    tokens = `${known} (${describeTokenGaps(total)})`;
  }
  const spent = [tokens, costOf(total)].filter(Boolean).join(', ');
  const unpriced = ` No cost was reported for ${count(turnsWithoutCost, 'turn')}.`;
  return `${spent}.${turnsWithoutCost > 0 ? unpriced : ''}`;
}

function positive(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0, such as 250 or 12.50.');
}

async function report({ json, csv, by, ...filters }: UsageOptions & { csv?: true; by: string }) {
  const [rest, output] = [await Rest.connect(), new Output({ json })];
  const query = { ...filters, groupBy: by };
  if (csv) {
    const csvText = await readText(
      rest.text('GET /v1/usage', { query: { ...query, format: 'csv' } }),
    );
    output.say(csvText.replace(/\n$/, ''));
    return;
  }
  const usage = await rest.request('GET /v1/usage', { query });
  const { from, to, groupBy, rows, total } = usage;
  const groups: Columns<UsageRow> = Object.fromEntries(
    groupBy.map((group) => [group.toUpperCase(), (row: UsageRow) => row[group]]),
  );
  const columns = { ...groups, ...AMOUNTS, ...furtherColumns(total) };
  output.list(usage, rows, columns, `No usage from ${from} to ${to}.`);
  if (json || rows.length === 0) return;
  note(`From ${from} to ${to} (UTC): ${summaryOf(total)}`);
}

async function setBudget(name: string, options: BudgetOptions) {
  const { period, tokens, cost, currency, selector, project, model } = options;
  const limit = tokens ?? cost;
  if (limit === undefined)
    throw invalidRequest('A budget needs a limit.', 'Add --cost or --tokens.');
  const unit = tokens ? 'tokens' : currency.toUpperCase();
  const budget = await (
    await Rest.connect()
  ).request('PUT /v1/budgets/{name}', {
    params: { name },
    body: { period, limit, unit, selector, project, model },
  });
  const gaps = describeBudgetGaps(budget);
  const share = `${budget.percent}% is used since ${budget.periodStart}`;
  const used = gaps ? `at least ${share} (${gaps})` : share;
  new Output(options).result(
    budget,
    `Budget ${name} is ${amountOf(limit, unit)} a ${period}; ${used}.`,
  );
}

async function listBudgets(options: JsonOption) {
  const list = await (await Rest.connect()).request('GET /v1/budgets');
  const columns = { ...BUDGET_COLUMNS };
  if (list.budgets.some(describeBudgetGaps)) columns.INCOMPLETE = describeBudgetGaps;
  new Output(options).list(list, list.budgets, columns, 'No budgets.');
}

async function removeBudget(name: string, options: JsonOption) {
  const rest = await Rest.connect();
  const budget = await rest.request('DELETE /v1/budgets/{name}', { params: { name } });
  new Output(options).result(budget, `Removed budget ${name}.`);
}

function withFilters(command: Command): Command {
  return command
    .option('--selector <labels>', 'only hosts with these labels, as in env=prod,team=ml')
    .option('--project <path>', 'only this project')
    .option('--model <name>', 'only this model');
}

export function addUsageCommands(program: Command): void {
  withFilters(addCommand(program, 'usage', 'show the tokens and cost that agents have reported'))
    .option('--by <groups>', 'some of day, host, project and model, with commas between', 'day')
    .option('--from <day>', 'the first day, as YYYY-MM-DD in UTC (default: 29 days before --to)')
    .option('--to <day>', 'the last day (default: today)')
    .option('--host <name>', 'only this host')
    .addOption(new Option('--csv', 'print CSV on stdout').conflicts('json'))
    .addHelpText(
      'after',
      examples(
        'drover usage --by host,model',
        'drover usage --by day,project --from 2026-03-01 --csv',
      ),
    )
    .action(report);

  const budget = program.command('budget').description('be told when usage nears a limit');
  withFilters(addCommand(budget, 'set <name>', 'create or replace a budget; it blocks nothing'))
    .addOption(
      new Option('--period <period>', 'of the calendar, in UTC')
        .choices(['day', 'week', 'month'])
        .default('month'),
    )
    .option('--cost <amount>', 'the limit, in --currency', positive)
    .option('--currency <code>', 'of --cost', 'USD')
    .addOption(
      new Option('--tokens <n>', 'the limit, in tokens')
        .argParser(positive)
        .conflicts(['cost', 'currency']),
    )
    .addHelpText('after', examples('drover budget set ml --cost 500 --selector team=ml'))
    .action(setBudget);
  addCommand(budget, 'list', 'list budgets, with what each has spent in this period')
    .addHelpText('after', examples('drover budget list'))
    .action(listBudgets);
  addCommand(budget, 'remove <name>', 'remove a budget')
    .addHelpText('after', examples('drover budget remove ml'))
    .action(removeBudget);
}
