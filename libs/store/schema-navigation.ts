import type { Generated } from 'kysely';
import type { Labels } from '#api/actor';
import type { Need } from '#api/inbox';
import type { AttentionPayload, Catalog, Invalidation, SessionValue, Tier } from '#api/navigation';
import type { Json, NullableJson } from './columns.ts';

export type ResourceKind =
  | 'manifest'
  | 'section'
  | 'catalog'
  | 'pin_catalog'
  | 'pin_section'
  | 'project'
  /** These two are stored only once they are gone. */
  | 'location'
  | 'host';

export interface NavigationTables {
  pin_sections: { id: Generated<string>; name: string; folded_name: string };
  session_marks: {
    host: string;
    id: string;
    /** Null leaves it to the session's age. */
    archived: boolean | null;
    /** The keys of the inbox items that it had when it was archived. */
    dismissed: string[] | null;
    pin_section_id: string | null;
    seen_through_ms: number | null;
    unread: Generated<boolean>;
    /** When it was set, or within a day of when its session was last listed. */
    touched_at: Generated<Date>;
  };
  project_marks: {
    project_key: string;
    host: string;
    favorite: Generated<boolean>;
    archived: Generated<boolean>;
    touched_at: Generated<Date>;
  };
  /** Sessions whose navigation row may be out of date. */
  session_changes: { serial: Generated<number>; host: string; id: string };
  /** The hosts as navigation last announced them. */
  navigation_hosts: {
    name: string;
    incarnation_id: string;
    labels: Json<Labels>;
    online: boolean;
    live: Generated<number>;
    working: Generated<number>;
    needs_you: Generated<number>;
    errors: Generated<number>;
  };
  navigation_rows: {
    host: string;
    id: string;
    incarnation_id: string;
    project_key: string;
    project_dir: string;
    parent_id: string | null;
    /** Null for a subagent, which no list shows. */
    tier: Tier | null;
    /** When age moves it to the next tier. */
    retier_sec: number | null;
    updated_sec: number;
    /** As the host last reported, even if it is offline now. */
    running: boolean;
    /** Null unless the `live` section has it. */
    urgency: number | null;
    is_test: boolean;
    pin_section_id: string | null;
    value: Json<SessionValue>;
  };
  /** One host's part of one project. */
  navigation_tallies: {
    project_key: string;
    host: string;
    name: string;
    dir: string;
    current: number;
    recent: number;
    archived: number;
    tests: number;
    working: number;
    attention: number;
    urgency: number | null;
  };
  /** Navigation as one selector sees it. Its id is AppWire's generation. */
  navigation_views: {
    id: Generated<string>;
    selector: Json<Labels>;
    built: Generated<boolean>;
    /** Counts invalidations. */
    sequence: Generated<number>;
    /** Counts entries of the log. */
    serial: Generated<number>;
    used_at: Generated<Date>;
  };
  navigation_resources: {
    view_id: string;
    kind: ResourceKind;
    key: string;
    revision: number;
    catalog: Catalog | null;
    sort_name: string | null;
    value: NullableJson<unknown>;
    gone_at: Date | null;
  };
  navigation_log: {
    view_id: string;
    serial: number;
    invalidated: NullableJson<Invalidation>;
    attention: NullableJson<AttentionPayload>;
  };
  inbox_items: { host: string; id: string; key: string; since_ms: number; need: Json<Need> };
}
