/** The first segment of each console page but `/`. A replica serves the console under each. */
export const CONSOLE_PAGES = [
  'hosts',
  'add-host',
  'releases',
  'rollouts',
  'schedules',
  'sessions',
  'inbox',
  'share',
  'usage',
  'credentials',
  'tokens',
  'webhooks',
  'events',
] as const;

export type ConsolePage = (typeof CONSOLE_PAGES)[number];
