import type { Generated } from 'kysely';
import type { Labels } from '#api/actor';
import type { DefaultedJson, Json } from './columns.ts';

export interface SharingTables {
  shares: {
    id: string;
    hash: Buffer;
    owner_id: string;
    name: string | null;
    host: string;
    incarnation_id: string;
    session_id: string;
    /** The conversation that was shared. Null stands for the session's first. */
    thread_id: string | null;
    created_at: Generated<Date>;
    expires_at: Date;
    revoked_at: Date | null;
    last_used_at: Date | null;
    /** Set by a restore, until an admin reinstates it. */
    suspended: Generated<boolean>;
  };
  sign_ins: {
    /** The hash of the secret in the cookie. */
    hash: Buffer;
    /** The same for each sign-in of one browser, until it signs out. */
    browser_id: string;
    token_id: string;
    /** The hash of the token's secret that was used to sign in. */
    token_hash: Buffer;
    created_at: Generated<Date>;
    last_used_at: Date | null;
    ended_at: Date | null;
  };
  pairings: {
    /** The hash of the invitation. */
    hash: Buffer;
    owner_id: string;
    origin: string;
    tailnet: boolean;
    claims: DefaultedJson<{ publicKey: string; client: string }[]>;
    approved_key: string | null;
    /** Only the approved device's private key opens it. */
    envelope: string | null;
    expires_at: Date;
  };
  client_settings: {
    /** A digest of `selector`, which may be too long for an index. */
    audience: string;
    name: string;
    selector: Json<Labels>;
    revision: number;
    config: Json<object>;
  };
}
