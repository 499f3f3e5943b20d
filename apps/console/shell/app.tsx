import type { ReactNode } from 'react';
import { Route, Switch } from 'wouter';
import { CallerContext, useCallerQuery } from '#console/api/caller.ts';
import { ErrorNotice, Spinner } from '#console/ui/index.ts';
import { Toasts } from '#console/ui/toast.tsx';
import { Boundary } from './boundary.tsx';
import { PUBLIC_PAGES } from './pages.ts';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';

function Guarded(): ReactNode {
  const { data: caller, error, refetch } = useCallerQuery();
  if (caller === null) return <SignIn />;
  if (caller === undefined) {
    return (
      <main className="centred">
        {error ? <ErrorNotice error={error} retry={refetch} /> : <Spinner>Connecting…</Spinner>}
      </main>
    );
  }
  return (
    <CallerContext value={caller}>
      <Shell key={caller.id} caller={caller} isUnanswered={error !== null} />
    </CallerContext>
  );
}

export function App(): ReactNode {
  return (
    <Boundary>
      <Switch>
        {PUBLIC_PAGES.map(({ path, component: Content }) => (
          <Route key={path} path={path}>
            <Content />
          </Route>
        ))}
        <Route component={Guarded} />
      </Switch>
      <Toasts />
    </Boundary>
  );
}
