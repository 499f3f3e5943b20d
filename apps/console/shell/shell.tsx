import { Compass, Lock, WifiOff } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { Route, Switch, useLocation } from 'wouter';
import type { TokenView } from '#api/tokens';
import { whyNotAllowed } from '#console/api/caller.ts';
import { useLiveUpdates } from '#console/api/live.ts';
import { Empty, LinkButton, Page } from '#console/ui/index.ts';
import { Boundary } from './boundary.tsx';
import { PAGES } from './pages.ts';
import { Shortcuts } from './shortcuts.tsx';
import { Sidebar } from './sidebar.tsx';

function Refused({ reason }: { reason: string }): ReactNode {
  return (
    <Page title="No access">
      <Empty icon={Lock} title={reason}>
        Sign out, then sign in with such a token.
      </Empty>
    </Page>
  );
}

function NotFound(): ReactNode {
  const action = <LinkButton href="/">Go to the fleet</LinkButton>;
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no page at this address." action={action} />
    </Page>
  );
}

interface ShellProps {
  caller: TokenView;
  /** The last check of who is signed in got no answer. */
  isUnanswered: boolean;
}

export function Shell({ caller, isUnanswered }: ShellProps): ReactNode {
  const [path] = useLocation();
  const isStreamLost = useLiveUpdates(!whyNotAllowed(caller, 'read'));
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    scrollTo(0, 0);
    // The link that led here may be gone, and the focus with it.
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [path]);

  return (
    <div className="shell">
      <a className="skip-link button" href="#content">
        Skip to content
      </a>
      <Sidebar caller={caller} />
      <main id="content" ref={main} tabIndex={-1}>
        <div className="connection" role="status">
          {(isStreamLost || isUnanswered) && (
            <p>
              <WifiOff />
              <strong>Disconnected.</strong> Showing what was last known. Reconnecting…
            </p>
          )}
        </div>
        {/* An item's tabs share a key, so that choosing one keeps the focus. */}
        <Boundary key={path.split('/', 3).join('/')}>
          <Switch>
            {PAGES.map(({ path: pattern, component: Content, needs }) => {
              const lack = whyNotAllowed(caller, needs);
              return (
                <Route key={pattern} path={pattern}>
                  {lack ? <Refused reason={lack} /> : <Content />}
                </Route>
              );
            })}
            <Route component={NotFound} />
          </Switch>
        </Boundary>
      </main>
      <Shortcuts />
    </div>
  );
}
