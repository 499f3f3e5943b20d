import {
  CalendarClock,
  ChartColumn,
  Inbox,
  KeyRound,
  Layers,
  type LucideIcon,
  MessagesSquare,
  Package,
  ScrollText,
  Server,
  Ticket,
  Webhook,
} from 'lucide-react';
import type { ComponentType } from 'react';
import type { ConsolePage } from '#api/console-pages';
import { CredentialsPage } from '#console/admin/credentials-page.tsx';
import { EventsPage } from '#console/admin/events-page.tsx';
import { TokensPage } from '#console/admin/tokens-page.tsx';
import { WebhookPage } from '#console/admin/webhook-page.tsx';
import { WebhooksPage } from '#console/admin/webhooks-page.tsx';
import type { Need } from '#console/api/index.ts';
import { AddHostPage } from '#console/fleet/add-host-page.tsx';
import { FleetPage } from '#console/fleet/fleet-page.tsx';
import { HostPage } from '#console/host/host-page.tsx';
import { ReleasesPage } from '#console/releases/releases-page.tsx';
import { NewRolloutPage } from '#console/rollouts/new-rollout-page.tsx';
import { RolloutPage } from '#console/rollouts/rollout-page.tsx';
import { RolloutsPage } from '#console/rollouts/rollouts-page.tsx';
import { SchedulePage } from '#console/schedules/schedule-page.tsx';
import { SchedulesPage } from '#console/schedules/schedules-page.tsx';
import { InboxCount, InboxPage } from '#console/sessions/inbox-page.tsx';
import { SessionPage } from '#console/sessions/session-page.tsx';
import { SessionsPage } from '#console/sessions/sessions-page.tsx';
import { SharePage } from '#console/sessions/share-page.tsx';
import { UsagePage } from '#console/usage/usage-page.tsx';

type Path = '/' | `/${ConsolePage}` | `/${ConsolePage}/${string}`;

export interface PageRoute {
  /** In wouter's syntax. A page reads its parameters with `useParams`. */
  path: Path;
  component: ComponentType;
  needs?: Need;
}

/** Pages for which nobody signs in. They have no sidebar, and bring their own `<main>`. */
export const PUBLIC_PAGES: PageRoute[] = [{ path: '/share', component: SharePage }];

export const PAGES: PageRoute[] = [
  // Hosts
  { path: '/', component: FleetPage, needs: 'read' },
  { path: '/add-host', component: AddHostPage, needs: 'hosts:write fleet' },
  { path: '/hosts/:name/:tab?', component: HostPage, needs: 'read' },
  { path: '/releases', component: ReleasesPage, needs: 'read' },
  { path: '/rollouts', component: RolloutsPage, needs: 'read' },
  { path: '/rollouts/new', component: NewRolloutPage, needs: 'hosts:operate' },
  { path: '/rollouts/:id', component: RolloutPage, needs: 'read' },
  { path: '/schedules', component: SchedulesPage, needs: 'read' },
  { path: '/schedules/:id', component: SchedulePage, needs: 'read' },

  // Sessions
  { path: '/sessions', component: SessionsPage, needs: 'read' },
  { path: '/sessions/:ref', component: SessionPage, needs: 'read' },
  { path: '/inbox', component: InboxPage, needs: 'read' },
  { path: '/usage', component: UsagePage, needs: 'read' },

  // Administration
  { path: '/credentials', component: CredentialsPage, needs: 'read' },
  { path: '/tokens', component: TokensPage },
  { path: '/webhooks', component: WebhooksPage, needs: 'read' },
  { path: '/webhooks/:id', component: WebhookPage, needs: 'read' },
  { path: '/events', component: EventsPage, needs: 'read' },
];

export interface NavEntry {
  href: Path;
  label: string;
  icon: LucideIcon;
  /** The key that leads here after `g`. */
  shortcut: string;
  /** Further paths under which it is the current entry. */
  covers?: Path[];
  /** Rendered at its right, such as `<span className="count">3</span>`. */
  badge?: ComponentType;
}

/** An entry shows when its page is in PAGES and the token may open it. */
export const NAVIGATION: Record<string, NavEntry[]> = {
  Hosts: [
    { href: '/', label: 'Fleet', icon: Server, shortcut: 'f', covers: ['/hosts', '/add-host'] },
    { href: '/releases', label: 'Releases', icon: Package, shortcut: 'r' },
    { href: '/rollouts', label: 'Rollouts', icon: Layers, shortcut: 'o' },
    { href: '/schedules', label: 'Schedules', icon: CalendarClock, shortcut: 'h' },
  ],
  Agents: [
    { href: '/sessions', label: 'Sessions', icon: MessagesSquare, shortcut: 's' },
    { href: '/inbox', label: 'Inbox', icon: Inbox, shortcut: 'i', badge: InboxCount },
    { href: '/usage', label: 'Usage', icon: ChartColumn, shortcut: 'u' },
  ],
  Administration: [
    { href: '/credentials', label: 'Credentials', icon: KeyRound, shortcut: 'c' },
    { href: '/tokens', label: 'Tokens', icon: Ticket, shortcut: 't' },
    { href: '/webhooks', label: 'Webhooks', icon: Webhook, shortcut: 'w' },
    { href: '/events', label: 'Events', icon: ScrollText, shortcut: 'e' },
  ],
};
