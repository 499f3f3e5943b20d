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
    created_at: Generated<Date>;
    expires_at: Date;
    revoked_at: Date | null;
    last_used_at: Date | null;
  };
  pairings: {
    /** Of the invitation. */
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
