import { type KeyboardEvent, type ReactNode, useState } from 'react';
import { qualified } from '#api/usage-gaps';
import { AT_LEAST, formatAmount, ticksFor } from './amounts.ts';
import { type Series, sumOn, type Usage } from './use-usage.ts';

const DAY = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', timeZone: 'UTC' });
const MAX_DAY_LABELS = 5;

const nameOfDay = (day: string): string => DAY.format(new Date(day));

export function Swatch({ colour }: Pick<Series, 'colour'>): ReactNode {
  return <span className="swatch" data-colour={colour} />;
}

function Tip({ usage, at }: { usage: Usage; at: number }): ReactNode {
  const { days, incompleteDays, series, unit } = usage;
  const [sum, isPartial] = [sumOn(series, at), incompleteDays.includes(days[at] ?? '')];
  const [side, daysAway] = at < days.length / 2 ? ['left', at + 1] : ['right', days.length - at];
  return (
    <div className="chart-tip" style={{ [side]: `calc(${(100 * daysAway) / days.length}% + 6px)` }}>
      <p>
        <strong>{nameOfDay(days[at] ?? '')}</strong>
        <strong>{qualified(sum, formatAmount(sum, unit), isPartial, AT_LEAST)}</strong>
      </p>
      {series
        .filter(({ amounts }) => amounts[at])
        .map(({ name, colour, amounts }) => (
          <p key={colour}>
            <Swatch colour={colour} />
            <span className="truncate">{name}</span>
            {formatAmount(amounts[at] ?? 0, unit)}
          </p>
        ))}
    </div>
  );
}

/** A stacked bar for each day. The pointer or the arrow keys pick one to read. */
export function Chart({ usage }: { usage: Usage }): ReactNode {
  const { days, series, unit } = usage;
  const [picked, setPicked] = useState<number>();
  const last = days.length - 1;
  const at = picked === undefined ? undefined : Math.min(picked, last);
  const ticks = ticksFor(Math.max(...days.map((_, day) => sumOn(series, day))));
  const top = ticks.at(-1) ?? 1;
  const labelEvery = Math.ceil(days.length / MAX_DAY_LABELS);
  const onKeyDown = (event: KeyboardEvent): void => {
    const to = { ArrowLeft: (at ?? last) - 1, ArrowRight: (at ?? last) + 1, Home: 0, End: last }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    setPicked(Math.max(0, Math.min(last, to)));
  };
  return (
    <div className="card chart">
      <div className="chart-ticks" aria-hidden>
        {ticks.map((tick) => (
          <small key={tick}>{formatAmount(tick, unit).replace(/\.00$/, '')}</small>
        ))}
      </div>
      <div
        className="chart-plot"
        role="group"
        aria-label="Usage by day. The arrow keys choose a day."
        tabIndex={0}
        onKeyDown={onKeyDown}
        onFocus={() => setPicked(at ?? last)}
        onBlur={() => setPicked(undefined)}
        onMouseLeave={() => setPicked(undefined)}
      >
        <div className="chart-lines">
          {ticks.map((tick) => (
            <div key={tick} />
          ))}
        </div>
        {days.map((day, index) => (
          <div
            key={day}
            className="chart-day"
            data-picked={index === at || undefined}
            onMouseEnter={() => setPicked(index)}
          >
            <div style={{ height: `${(100 * sumOn(series, index)) / top}%` }}>
              {series.map(({ colour, amounts }) => (
                <div
                  key={colour}
                  data-colour={colour}
                  style={{
                    height: `${(100 * (amounts[index] ?? 0)) / (sumOn(series, index) || 1)}%`,
                  }}
                />
              ))}
            </div>
            {(last - index) % labelEvery === 0 && <small aria-hidden>{nameOfDay(day)}</small>}
          </div>
        ))}
        <div role="status">{at !== undefined && <Tip usage={usage} at={at} />}</div>
      </div>
      <div className="row chart-legend">
        {series.map(({ name, colour }) => (
          <small key={colour}>
            <Swatch colour={colour} />
            <span className="truncate">{name}</span>
          </small>
        ))}
      </div>
    </div>
  );
}
