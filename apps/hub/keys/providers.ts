export interface Provider {
  id: string;
  /** Where the provider's tools look for their key. */
  envVar: string;
  protocol: string;
}

export const PROVIDERS: readonly Provider[] = [
  { id: 'anthropic', envVar: 'ANTHROPIC_API_KEY', protocol: 'anthropic' },
  { id: 'google', envVar: 'GEMINI_API_KEY', protocol: 'google' },
  { id: 'openai', envVar: 'OPENAI_API_KEY', protocol: 'openai-responses' },
  { id: 'openrouter', envVar: 'OPENROUTER_API_KEY', protocol: 'openai-chat' },
];

export function findProvider(name: string): Provider | undefined {
  return PROVIDERS.find(({ id }) => id === name.trim().toLowerCase());
}
