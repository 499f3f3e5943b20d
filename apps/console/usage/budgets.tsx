import { Pencil, Plus, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { invalidRequest } from '#api/error';
import type { BudgetPeriod, BudgetView } from '#api/usage';
import { describeBudgetGaps, qualified } from '#api/usage-gaps';
import { api, useApi } from '#console/api/index.ts';
import {
  Badge,
  Button,
  Field,
  FormDialog,
  Input,
  Loaded,
  Menu,
  Section,
  Select,
} from '#console/ui/index.ts';
import { AT_LEAST, formatAmount, TOKENS } from './amounts.ts';

const needs = 'admin fleet';
const TONES = { ok: 'accent', warning: 'warning', exceeded: 'danger' } as const;
const PERIODS = { day: 'today', week: 'this week', month: 'this month' };

type Asked = { to: 'edit'; budget?: BudgetView } | { to: 'remove'; budget: BudgetView };

interface BudgetFormProps {
  budget?: BudgetView;
  taken: string[];
  onClose: () => void;
}

function BudgetForm({ budget, taken, onClose }: BudgetFormProps): ReactNode {
  const save = async (fields: Record<string, string | undefined>): Promise<unknown> => {
    const given = (field: string): string | undefined => fields[field]?.trim() || undefined;
    const name = budget?.name ?? given('name') ?? '';
    if (!budget && taken.includes(name))
      throw invalidRequest(`There is a budget named ${name}.`, 'Edit it, or choose another name.');
    const unit = given('unit')?.toUpperCase() ?? '';
    const body = {
      period: fields.period as BudgetPeriod,
      limit: Number(fields.limit),
      unit: unit === 'TOKENS' ? TOKENS : unit,
      selector: given('selector'),
      project: given('project'),
      model: given('model'),
    };
    return api('PUT /v1/budgets/{name}', { params: { name }, body });
  };
  return (
    <FormDialog
      wide
      title={budget ? `Edit ${budget.name}` : 'New budget'}
      submit="Save budget"
      onSubmit={save}
      onClose={onClose}
    >
      {!budget && (
        <Field label="Name">
          <Input required name="name" maxLength={64} placeholder="team-monthly" />
        </Field>
      )}
      <div className="columns">
        <Field label="Limit">
          <Input
            required
            name="limit"
            type="number"
            min={0.0001}
            step="any"
            defaultValue={budget?.limit}
          />
        </Field>
        <Field label="Unit" hint="A currency's code, or tokens.">
          <Input required name="unit" defaultValue={budget?.unit ?? 'USD'} />
        </Field>
        <Field label="Period" hint="Of the calendar, in UTC.">
          <Select name="period" defaultValue={budget?.period ?? 'month'}>
            <option value="day">Day</option>
            <option value="week">Week</option>
            <option value="month">Month</option>
          </Select>
        </Field>
      </div>
      <div className="columns">
        <Field label="Selector">
          <Input name="selector" placeholder="All hosts" defaultValue={budget?.selector} />
        </Field>
        <Field label="Project's path">
          <Input name="project" placeholder="All projects" defaultValue={budget?.project} />
        </Field>
        <Field label="Model">
          <Input name="model" placeholder="All models" defaultValue={budget?.model} />
        </Field>
      </div>
    </FormDialog>
  );
}

function Budget({ budget, ask }: { budget: BudgetView; ask: (asked: Asked) => void }): ReactNode {
  const { name, spent, limit, unit, period, percent, state, selector, project, model } = budget;
  const filled = Math.min(100, percent);
  const gaps = describeBudgetGaps(budget);
  const shown = (text: string): string => qualified(spent, text, gaps !== '', AT_LEAST);
  return (
    <div className="card budget" role="group" aria-label={name}>
      <header>
        <strong className="truncate">{name}</strong>
        <Badge tone={state === 'ok' ? 'neutral' : TONES[state]}>
          {state === 'exceeded' && 'Exceeded · '}
          {shown(`${percent}%`)}
        </Badge>
        <Menu
          small
          label={`Actions for ${name}`}
          items={[
            { label: 'Edit…', icon: Pencil, needs, onSelect: () => ask({ to: 'edit', budget }) },
            {
              label: 'Remove…',
              icon: Trash2,
              danger: true,
              needs,
              onSelect: () => ask({ to: 'remove', budget }),
            },
          ]}
        />
      </header>
      <div
        className="gauge"
        data-tone={TONES[state]}
        role="meter"
        aria-label="Spent"
        aria-valuenow={filled}
      >
        <div style={{ width: `${filled}%` }} />
      </div>
      <p>
        {shown(formatAmount(spent, unit))}{' '}
        <span className="muted">
          of {formatAmount(limit, unit)} {unit === TOKENS && TOKENS} {PERIODS[period]}
          {gaps && ` · ${gaps}`}
        </span>
      </p>
      <small className="truncate">
        {[selector, project, model].filter(Boolean).join(' · ') || 'The whole fleet'}
      </small>
    </div>
  );
}

export function Budgets(): ReactNode {
  const query = useApi('GET /v1/budgets', {}, { on: ['budget'], pollMs: 15_000 });
  const [asked, setAsked] = useState<Asked>();
  const close = (): void => setAsked(undefined);
  return (
    <Section
      title="Budgets"
      description="A budget raises an event at 80% and at 100%. It stops nothing."
      actions={
        <Button icon={Plus} needs={needs} onClick={() => setAsked({ to: 'edit' })}>
          New budget
        </Button>
      }
    >
      <Loaded query={query}>
        {({ budgets }) => (
          <div className="budgets">
            {budgets.length === 0 && <p className="card muted">No budget is set.</p>}
            {budgets
              .toSorted((a, b) => b.percent - a.percent)
              .map((budget) => (
                <Budget key={budget.name} budget={budget} ask={setAsked} />
              ))}
          </div>
        )}
      </Loaded>
      {asked?.to === 'edit' && (
        <BudgetForm
          budget={asked.budget}
          taken={query.data?.budgets.map(({ name }) => name) ?? []}
          onClose={close}
        />
      )}
      {asked?.to === 'remove' && (
        <FormDialog
          danger
          title={`Remove ${asked.budget.name}?`}
          submit="Remove budget"
          onSubmit={() => api('DELETE /v1/budgets/{name}', { params: { name: asked.budget.name } })}
          onClose={close}
        >
          <p>It raises no more events. The record of usage is kept.</p>
        </FormDialog>
      )}
    </Section>
  );
}
