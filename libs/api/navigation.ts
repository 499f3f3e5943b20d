/** The values of AppWire's navigation, representation 3. */

export const SECTIONS = ['live', 'needs_you'] as const;
export const CATALOGS = ['projects', 'archived_projects', 'test_runs'] as const;
export const TIERS = ['current', 'recent', 'archived'] as const;
export const SORT_KEYS = ['lastActivity', 'createdAt'] as const;

export type Section = (typeof SECTIONS)[number];
export type Catalog = (typeof CATALOGS)[number];
export type Tier = (typeof TIERS)[number];
export type SortKey = (typeof SORT_KEYS)[number];

export interface SessionValue {
  ref: string;
  host_id: string;
  session_id: string;
  state: string;
  kind: string;
  title: string;
  project: string;
  live: boolean;
  children: [];
  rename?: true;
  ask_pending?: true;
  approval_pending?: true;
  dormant?: true;
  offline?: true;
  unseen?: true;

  updated_at?: string;
  turn_ended_at?: string;
  seen_through?: string;
  branch?: string;
  approval_tool?: string;
  approval_target?: string;
  last_message?: string;
  model_name?: string;
  subagents?: { running: number; failed: number; done: number };
  tasks?: {
    total: number;
    done: number;
    cancelled?: number;
    current_id?: number;
    current?: string;
  };
  question?: { text: string; count: number; options?: string[] };
  failure?: { title?: string; cause_kind?: string; provider?: string; status?: number };
}

export interface ProjectValue {
  key: string;
  name: string;
  session_count: number;
  working_dir?: string;
  rollup_state?: string;
  rollup_live: number;
  rollup_attn: number;
  more_current: number;
  more_recent: number;
  more_archived: number;
  default_expanded: boolean;
  is_archived: boolean;
  favorite: boolean;
  sources: string[];
}

export interface PinSectionValue {
  id: string;
  name: string;
  count: number;
}

export interface AttentionSummary {
  needsYou: number;
  error: number;
  working: number;
}

export interface Manifest {
  sources: { id: string; label: string; kind: string; online: boolean }[];
  attentionSummary: AttentionSummary;
  sections: Record<Section | 'pin_sections', { count: number }>;
  catalogs: Record<Catalog, { count: number }>;
}

export interface Target {
  kind: string;
  section?: string;
  sectionId?: string;
  catalog?: string;
  projectKey?: string;
  revision?: number;
}

export interface Invalidation {
  generationId: string;
  sequence: number;
  targets: Target[];
}

export interface Receipt {
  generation_id: string;
  targets: Target[];
}

export type AttentionLevel = 'error' | 'needs_you' | 'working' | 'idle';

export interface AttentionChange {
  threadId: string;
  title: string;
  project: string;
  level: AttentionLevel;
  prevLevel: AttentionLevel;
  askPending?: true;
  approvalPending?: true;
  needsResponse?: true;
}

export interface AttentionPayload {
  changed: AttentionChange[];
  summary: AttentionSummary;
}
