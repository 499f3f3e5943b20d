import './sessions.css';
import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { useApiList } from '#console/api/index.ts';
import {
  Button,
  Page,
  SearchInput,
  Segmented,
  Select,
  Toolbar,
  useUrlState,
} from '#console/ui/index.ts';
import { useSettled } from '#console/ui/use-settled.ts';
import { SearchResults } from './search-results.tsx';
import { SessionTable, SHOWN } from './session-table.tsx';
import { StartDialog } from './start-dialog.tsx';

const SHOWN_OPTIONS = Object.entries(SHOWN).map(([value, rest]) => ({ value, ...rest }));

export function SessionsPage(): ReactNode {
  const [typed, setTyped] = useUrlState('q');
  const [host, setHost] = useUrlState('host');
  const [shown, setShown] = useUrlState('show', 'all');
  const [isStarting, setIsStarting] = useState(false);
  const text = useSettled(typed.trim());
  const hosts = useApiList('GET /v1/hosts', 'hosts', {}, { on: ['host'] }).data;
  const names = new Set([...(hosts ?? []).map(({ name }) => name), host].filter(Boolean));
  const start = (
    <Button
      variant="primary"
      icon={Plus}
      needs="sessions:write"
      disabled={!hosts}
      onClick={() => setIsStarting(true)}
    >
      New session
    </Button>
  );
  return (
    <Page title="Sessions" actions={start}>
      <Toolbar>
        <SearchInput
          label="Search titles and messages"
          maxLength={1024}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <Select
          aria-label="Filter by host"
          value={host}
          onChange={({ target }) => setHost(target.value)}
        >
          <option value="">All hosts</option>
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
        {!text && (
          <Segmented label="Show" value={shown} options={SHOWN_OPTIONS} onChange={setShown} />
        )}
      </Toolbar>
      {text ? (
        <SearchResults text={text} host={host} />
      ) : (
        <SessionTable
          host={host}
          status={SHOWN_OPTIONS.find(({ value }) => value === shown)?.status}
          start={start}
        />
      )}
      {isStarting && hosts && (
        <StartDialog hosts={hosts} preferred={host} onClose={() => setIsStarting(false)} />
      )}
    </Page>
  );
}
