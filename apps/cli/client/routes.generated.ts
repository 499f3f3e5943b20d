// Generated from openapi.json by `npm run openapi`. Do not edit.

export interface Routes {
  'GET /healthz': {
    reply: {
      status: 'ok';
    };
  };
  'GET /readyz': {
    reply: {
      status: 'ready' | 'degraded' | 'unready';
      postgres: 'ok' | 'unreachable' | 'read_only';
      jobs: 'ok' | 'unreachable' | 'stuck' | 'read_only' | 'cluster';
    };
  };
  'POST /v1/tokens': {
    body: CreateTokenBody;
    reply: IssuedToken;
  };
  'GET /v1/tokens': {
    query?: {
      all?: boolean;
      limit?: number;
      cursor?: string;
    };
    reply: TokenList;
  };
  'GET /v1/tokens/{id}': {
    params: {
      id: string;
    };
    reply: TokenView;
  };
  'DELETE /v1/tokens/{id}': {
    params: {
      id: string;
    };
    query?: {
      stopSessions?: boolean;
    };
    reply: RevokedToken;
  };
  'POST /v1/tokens/{id}/rotate': {
    params: {
      id: string;
    };
    body: RotateTokenBody;
    reply: IssuedToken;
  };
  'POST /v1/tokens/{id}/reinstate': {
    params: {
      id: string;
    };
    reply: TokenView;
  };
  'POST /v1/tokens/{id}/take-over': {
    params: {
      id: string;
    };
    reply: TokenView;
  };
  'GET /v1/hosts': {
    query?: {
      selector?: string;
      limit?: number;
      cursor?: string;
    };
    reply: HostList;
  };
  'POST /v1/hosts': {
    body: AddHostBody;
    reply: HostMutation;
  };
  'GET /v1/hosts/{name}': {
    params: {
      name: string;
    };
    reply: HostView;
  };
  'PATCH /v1/hosts/{name}': {
    params: {
      name: string;
    };
    body: UpdateHostBody;
    reply: HostMutation;
  };
  'DELETE /v1/hosts/{name}': {
    params: {
      name: string;
    };
    query?: {
      mutationId?: string;
      expectedGeneration?: number;
      expectedIncarnationId?: string;
      uninstall?: boolean;
      keepKeys?: boolean;
    };
    reply: HostMutation;
  };
  'PUT /v1/hosts/{name}/labels': {
    params: {
      name: string;
    };
    body: {
      labels: {
        [k: string]: string;
      };
    };
    reply: HostView;
  };
  'PATCH /v1/hosts/{name}/labels': {
    params: {
      name: string;
    };
    body: {
      /**
       * null removes a label. Labels that are left out stay.
       */
      labels: {
        [k: string]: string | null;
      };
    };
    reply: HostView;
  };
  'POST /v1/hosts/{name}/trust': {
    params: {
      name: string;
    };
    body: TrustHostBody;
    reply: HostMutation;
  };
  'POST /v1/ssh-probes': {
    body: SshProbeBody;
    reply: SshProbe;
  };
  'POST /v1/hosts/{name}/attach': {
    params: {
      name: string;
    };
    reply: AttachResult;
  };
  'POST /v1/hosts/{name}/detach': {
    params: {
      name: string;
    };
    reply: HostView;
  };
  'POST /v1/hosts/{name}/adopt': {
    params: {
      name: string;
    };
    reply: HostView;
  };
  'GET /v1/default-host': {
    reply: DefaultHost;
  };
  'PUT /v1/default-host': {
    body: {
      name: string;
    };
    reply: DefaultHost;
  };
  'POST /v1/hosts/{name}/cordon': {
    params: {
      name: string;
    };
    body: {
      reason?: string;
    };
    reply: HostView;
  };
  'POST /v1/hosts/{name}/uncordon': {
    params: {
      name: string;
    };
    body: {
      /**
       * Also lifts a rollout's cordon
       */
      force?: boolean;
    };
    reply: HostView;
  };
  'POST /v1/hosts/{name}/drain': {
    params: {
      name: string;
    };
    body: {
      reason?: string;
      /**
       * How long to wait. Default: 0
       */
      waitSec?: number;
    };
    reply: {
      host: string;
      cordoned: boolean;
      /**
       * idle: no turn runs and no session is starting. unknown: its hub did not say.
       */
      state: 'idle' | 'busy' | 'unknown';
      /**
       * Turns that run, and sessions that are starting
       */
      running: number;
      /**
       * The refs of up to 100 sessions in which a turn runs
       */
      sessions: string[];
      /**
       * Why the state is unknown
       */
      problem?: string;
    };
  };
  'GET /v1/hosts/{name}/drain': {
    params: {
      name: string;
    };
    reply: {
      host: string;
      cordoned: boolean;
      /**
       * idle: no turn runs and no session is starting. unknown: its hub did not say.
       */
      state: 'idle' | 'busy' | 'unknown';
      /**
       * Turns that run, and sessions that are starting
       */
      running: number;
      /**
       * The refs of up to 100 sessions in which a turn runs
       */
      sessions: string[];
      /**
       * Why the state is unknown
       */
      problem?: string;
    };
  };
  'POST /v1/host-attachments': {
    /**
     * Takes either a selector or hosts.
     */
    body: {
      /**
       * The labels that a host must all have, or `*` for every host
       */
      selector?: string;
      /**
       * @minItems 1
       * @maxItems 10000
       */
      hosts?: string[];
    };
    reply: {
      results: {
        host: string;
        /**
         * In place of result: what the call for this host alone would have answered
         */
        error?: {
          code:
            | 'invalid_request'
            | 'invalid_host_field'
            | 'unauthenticated'
            | 'forbidden'
            | 'not_found'
            | 'host_not_found'
            | 'remnant_not_found'
            | 'section_not_found'
            | 'conflict'
            | 'host_exists'
            | 'stale_entry'
            | 'conflicting_mutation_id'
            | 'conflicting_operation_id'
            | 'conflicting_idempotency_key'
            | 'request_in_progress'
            | 'host_busy_operation'
            | 'host_busy_transient'
            | 'token_missing'
            | 'token_mismatched'
            | 'token_superseded'
            | 'token_expired'
            | 'remnant_open'
            | 'tombstone_capacity'
            | 'cursor_invalidated'
            | 'action_unavailable'
            | 'host_fenced'
            | 'host_cordoned'
            | 'no_release'
            | 'replace_required'
            | 'release_in_use'
            | 'cancelled'
            | 'cursor_expired'
            | 'too_large'
            | 'too_many_requests'
            | 'internal'
            | 'worker_crash_loop'
            | 'host_key_changed'
            | 'host_key_unknown'
            | 'host_auth_failed'
            | 'host_unsupported'
            | 'host_command_failed'
            | 'host_unreachable'
            | 'hub_unavailable'
            | 'hub_launch_failed'
            | 'disk_full'
            | 'release_invalid'
            | 'probe_failed'
            | 'outcome_unknown'
            | 'store_unavailable'
            | 'timed_out';
          message: string;
          next: string;
        };
        result?: AttachResult;
      }[];
    };
  };
  'POST /v1/host-detachments': {
    /**
     * Takes either a selector or hosts.
     */
    body: {
      /**
       * The labels that a host must all have, or `*` for every host
       */
      selector?: string;
      /**
       * @minItems 1
       * @maxItems 10000
       */
      hosts?: string[];
    };
    reply: {
      results: {
        host: string;
        /**
         * In place of result: what the call for this host alone would have answered
         */
        error?: {
          code:
            | 'invalid_request'
            | 'invalid_host_field'
            | 'unauthenticated'
            | 'forbidden'
            | 'not_found'
            | 'host_not_found'
            | 'remnant_not_found'
            | 'section_not_found'
            | 'conflict'
            | 'host_exists'
            | 'stale_entry'
            | 'conflicting_mutation_id'
            | 'conflicting_operation_id'
            | 'conflicting_idempotency_key'
            | 'request_in_progress'
            | 'host_busy_operation'
            | 'host_busy_transient'
            | 'token_missing'
            | 'token_mismatched'
            | 'token_superseded'
            | 'token_expired'
            | 'remnant_open'
            | 'tombstone_capacity'
            | 'cursor_invalidated'
            | 'action_unavailable'
            | 'host_fenced'
            | 'host_cordoned'
            | 'no_release'
            | 'replace_required'
            | 'release_in_use'
            | 'cancelled'
            | 'cursor_expired'
            | 'too_large'
            | 'too_many_requests'
            | 'internal'
            | 'worker_crash_loop'
            | 'host_key_changed'
            | 'host_key_unknown'
            | 'host_auth_failed'
            | 'host_unsupported'
            | 'host_command_failed'
            | 'host_unreachable'
            | 'hub_unavailable'
            | 'hub_launch_failed'
            | 'disk_full'
            | 'release_invalid'
            | 'probe_failed'
            | 'outcome_unknown'
            | 'store_unavailable'
            | 'timed_out';
          message: string;
          next: string;
        };
        result?: HostView;
      }[];
    };
  };
  'POST /v1/host-plans': {
    /**
     * Takes either a selector or hosts.
     */
    body: {
      /**
       * The labels that a host must all have, or `*` for every host
       */
      selector?: string;
      /**
       * @minItems 1
       * @maxItems 10000
       */
      hosts?: string[];
      version?: string;
      /**
       * Return to the release that the last deploy replaced
       */
      rollback?: boolean;
      /**
       * Allow another family, or a protocol Drover cannot relay
       */
      replace?: boolean;
    };
    reply: {
      results: {
        host: string;
        /**
         * In place of result: what the call for this host alone would have answered
         */
        error?: {
          code:
            | 'invalid_request'
            | 'invalid_host_field'
            | 'unauthenticated'
            | 'forbidden'
            | 'not_found'
            | 'host_not_found'
            | 'remnant_not_found'
            | 'section_not_found'
            | 'conflict'
            | 'host_exists'
            | 'stale_entry'
            | 'conflicting_mutation_id'
            | 'conflicting_operation_id'
            | 'conflicting_idempotency_key'
            | 'request_in_progress'
            | 'host_busy_operation'
            | 'host_busy_transient'
            | 'token_missing'
            | 'token_mismatched'
            | 'token_superseded'
            | 'token_expired'
            | 'remnant_open'
            | 'tombstone_capacity'
            | 'cursor_invalidated'
            | 'action_unavailable'
            | 'host_fenced'
            | 'host_cordoned'
            | 'no_release'
            | 'replace_required'
            | 'release_in_use'
            | 'cancelled'
            | 'cursor_expired'
            | 'too_large'
            | 'too_many_requests'
            | 'internal'
            | 'worker_crash_loop'
            | 'host_key_changed'
            | 'host_key_unknown'
            | 'host_auth_failed'
            | 'host_unsupported'
            | 'host_command_failed'
            | 'host_unreachable'
            | 'hub_unavailable'
            | 'hub_launch_failed'
            | 'disk_full'
            | 'release_invalid'
            | 'probe_failed'
            | 'outcome_unknown'
            | 'store_unavailable'
            | 'timed_out';
          message: string;
          next: string;
        };
        result?: Planned | NoPlan;
      }[];
    };
  };
  'GET /v1/inventory': {
    query?: {
      selector?: string;
    };
    reply: Inventory;
  };
  'POST /v1/inventory/plans': {
    body: ImportPlanBody;
    reply: ImportPlan;
  };
  'POST /v1/inventory/imports': {
    body: ImportBody;
    reply: ImportResult;
  };
  'GET /v1/ssh-key': {
    reply: SshKey;
  };
  'GET /v1/ssh-key/rotation': {
    reply: SshKeyRotation;
  };
  'POST /v1/ssh-key/rotation': {
    reply: SshKeyRotation;
  };
  'POST /v1/hosts/{name}/plan': {
    params: {
      name: string;
    };
    body: PlanOptions;
    reply: Planned | NoPlan;
  };
  'POST /v1/hosts/{name}/deploy': {
    params: {
      name: string;
    };
    body: DeployBody;
    reply: OperationView;
  };
  'POST /v1/hosts/{name}/restart': {
    params: {
      name: string;
    };
    body: RestartBody;
    reply: OperationView;
  };
  'GET /v1/operations': {
    query?: {
      host?: string;
      state?: 'pending' | 'running' | 'complete' | 'failed' | 'interrupted';
      limit?: number;
      cursor?: string;
    };
    reply: OperationList;
  };
  'GET /v1/operations/{id}': {
    params: {
      id: string;
    };
    query?: {
      waitSec?: number;
    };
    reply: OperationView;
  };
  'POST /v1/operations/{id}/cancel': {
    params: {
      id: string;
    };
    reply: OperationView;
  };
  'POST /v1/rollouts/plan': {
    body: RolloutSpec;
    reply: RolloutPlan;
  };
  'POST /v1/rollouts': {
    body: StartRolloutBody;
    reply: RolloutView;
  };
  'GET /v1/rollouts': {
    query?: {
      state?: 'running' | 'paused' | 'stopping' | 'complete' | 'failed' | 'cancelled';
      limit?: number;
      cursor?: string;
    };
    reply: RolloutList;
  };
  'GET /v1/rollouts/{id}': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'POST /v1/rollouts/{id}/pause': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'POST /v1/rollouts/{id}/resume': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'POST /v1/rollouts/{id}/cancel': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'POST /v1/rollouts/{id}/retry': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'POST /v1/rollouts/{id}/rollback': {
    params: {
      id: string;
    };
    reply: RolloutView;
  };
  'GET /v1/drift': {
    query?: {
      selector?: string;
      refresh?: boolean;
    };
    reply: DriftReport;
  };
  'GET /v1/events': {
    query?: {
      type?: string;
      host?: string;
      actor?: string;
      requestId?: string;
      operationId?: string;
      since?: string;
      until?: string;
      cursor?: string;
      limit?: number;
      order?: 'asc' | 'desc';
      follow?: boolean;
    };
    reply: {
      events: {
        /**
         * Also the cursor for what follows this event
         */
        id: string;
        type: string;
        /**
         * RFC 3339, with milliseconds
         */
        timestamp: string;
        host?: string;
        operationId?: string;
        /**
         * The name of a token, or "drover"
         */
        actor: string;
        /**
         * Absent when Drover acted by itself
         */
        tokenId?: string;
        /**
         * The request's X-Request-Id
         */
        requestId: string;
        data: {
          [k: string]: unknown;
        };
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
      /**
       * The cursor from which to poll or stream for newer events
       */
      resumeCursor: string;
    };
  };
  'GET /v1/traces/{id}': {
    params: {
      id: string;
    };
    reply: {
      /**
       * Each has an event or a line of progress
       */
      timeline: {
        timestamp: string;
        event?: {
          /**
           * Also the cursor for what follows this event
           */
          id: string;
          type: string;
          /**
           * RFC 3339, with milliseconds
           */
          timestamp: string;
          host?: string;
          operationId?: string;
          /**
           * The name of a token, or "drover"
           */
          actor: string;
          /**
           * Absent when Drover acted by itself
           */
          tokenId?: string;
          /**
           * The request's X-Request-Id
           */
          requestId: string;
          data: {
            [k: string]: unknown;
          };
        };
        progress?: {
          host: string;
          operationId: string;
          message: string;
        };
      }[];
      /**
       * GET /v1/events has the events that are left out
       */
      truncated: boolean;
    };
  };
  'POST /v1/webhooks': {
    body: {
      url: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types?: string[];
      /**
       * Added to the caller's own selector
       */
      selector?:
        | string
        | {
            [k: string]: string;
          };
      description?: string;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
      /**
       * Shown once: a replay lacks it
       */
      secret?: string;
    };
  };
  'GET /v1/webhooks': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: {
      webhooks: {
        id: string;
        url: string;
        description: string;
        /**
         * Types of event. host.* is every type about hosts, and * is all.
         *
         * @minItems 1
         * @maxItems 100
         */
        types: string[];
        /**
         * The labels that a host must all have. Empty means every host.
         */
        selector: string;
        paused: boolean;
        /**
         * Events wait, because a restore has suspended its token
         */
        suspended?: boolean;
        /**
         * The token with which it ends
         */
        ownerId: string;
        /**
         * Deliveries that wait for an attempt
         */
        pending: number;
        /**
         * RFC 3339
         */
        createdAt: string;
        /**
         * Until when the secret from before a rotation also signs
         */
        overlapEndsAt?: string;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'GET /v1/webhooks/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
    };
  };
  'PATCH /v1/webhooks/{id}': {
    params: {
      id: string;
    };
    body: {
      url?: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types?: string[];
      description?: string;
      /**
       * Events wait while it is paused
       */
      paused?: boolean;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
    };
  };
  'DELETE /v1/webhooks/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
    };
  };
  'POST /v1/webhooks/{id}/rotate': {
    params: {
      id: string;
    };
    body: {
      /**
       * How long the old secret also signs. Default: 86400
       */
      overlapSec?: number;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
      /**
       * Shown once: a replay lacks it
       */
      secret?: string;
    };
  };
  'POST /v1/webhooks/{id}/take-over': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      url: string;
      description: string;
      /**
       * Types of event. host.* is every type about hosts, and * is all.
       *
       * @minItems 1
       * @maxItems 100
       */
      types: string[];
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      paused: boolean;
      /**
       * Events wait, because a restore has suspended its token
       */
      suspended?: boolean;
      /**
       * The token with which it ends
       */
      ownerId: string;
      /**
       * Deliveries that wait for an attempt
       */
      pending: number;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * Until when the secret from before a rotation also signs
       */
      overlapEndsAt?: string;
    };
  };
  'POST /v1/webhooks/{id}/ping': {
    params: {
      id: string;
    };
    reply: {
      /**
       * The webhook-id header of every attempt
       */
      id: string;
      state: 'pending' | 'delivered' | 'failed';
      event: {
        /**
         * Also the cursor for what follows this event
         */
        id: string;
        type: string;
        /**
         * RFC 3339, with milliseconds
         */
        timestamp: string;
        host?: string;
        operationId?: string;
        /**
         * The name of a token, or "drover"
         */
        actor: string;
        /**
         * Absent when Drover acted by itself
         */
        tokenId?: string;
        /**
         * The request's X-Request-Id
         */
        requestId: string;
        data: {
          [k: string]: unknown;
        };
      };
      /**
       * The latest 10, oldest first
       */
      attempts: {
        /**
         * RFC 3339
         */
        at: string;
        ms: number;
        /**
         * Absent without an answer
         */
        status?: number;
        /**
         * Absent on success
         */
        error?: string;
      }[];
      attemptCount: number;
      /**
       * RFC 3339
       */
      nextAttemptAt?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
    };
  };
  'GET /v1/webhooks/{id}/deliveries': {
    params: {
      id: string;
    };
    query?: {
      state?: 'pending' | 'delivered' | 'failed';
      limit?: number;
      cursor?: string;
    };
    reply: {
      /**
       * Newest first
       */
      deliveries: {
        /**
         * The webhook-id header of every attempt
         */
        id: string;
        state: 'pending' | 'delivered' | 'failed';
        event: {
          /**
           * Also the cursor for what follows this event
           */
          id: string;
          type: string;
          /**
           * RFC 3339, with milliseconds
           */
          timestamp: string;
          host?: string;
          operationId?: string;
          /**
           * The name of a token, or "drover"
           */
          actor: string;
          /**
           * Absent when Drover acted by itself
           */
          tokenId?: string;
          /**
           * The request's X-Request-Id
           */
          requestId: string;
          data: {
            [k: string]: unknown;
          };
        };
        /**
         * The latest 10, oldest first
         */
        attempts: {
          /**
           * RFC 3339
           */
          at: string;
          ms: number;
          /**
           * Absent without an answer
           */
          status?: number;
          /**
           * Absent on success
           */
          error?: string;
        }[];
        attemptCount: number;
        /**
         * RFC 3339
         */
        nextAttemptAt?: string;
        /**
         * RFC 3339
         */
        createdAt: string;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'POST /v1/webhooks/{id}/deliveries/{deliveryId}/redeliver': {
    params: {
      id: string;
      deliveryId: string;
    };
    reply: {
      /**
       * The webhook-id header of every attempt
       */
      id: string;
      state: 'pending' | 'delivered' | 'failed';
      event: {
        /**
         * Also the cursor for what follows this event
         */
        id: string;
        type: string;
        /**
         * RFC 3339, with milliseconds
         */
        timestamp: string;
        host?: string;
        operationId?: string;
        /**
         * The name of a token, or "drover"
         */
        actor: string;
        /**
         * Absent when Drover acted by itself
         */
        tokenId?: string;
        /**
         * The request's X-Request-Id
         */
        requestId: string;
        data: {
          [k: string]: unknown;
        };
      };
      /**
       * The latest 10, oldest first
       */
      attempts: {
        /**
         * RFC 3339
         */
        at: string;
        ms: number;
        /**
         * Absent without an answer
         */
        status?: number;
        /**
         * Absent on success
         */
        error?: string;
      }[];
      attemptCount: number;
      /**
       * RFC 3339
       */
      nextAttemptAt?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
    };
  };
  'POST /v1/webhooks/{id}/redeliver': {
    params: {
      id: string;
    };
    reply: {
      queued: number;
    };
  };
  'GET /v1/schedules': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: {
      /**
       * Oldest first
       */
      schedules: {
        id: string;
        name?: string;
        kind: 'prompt' | 'push' | 'rollout' | 'restart';
        /**
         * Takes exactly one of its fields.
         */
        action: {
          prompt?: {
            /**
             * Default: the default host
             */
            host?: string;
            /**
             * In place of host: the least busy open host with these labels that takes it
             */
            selector?: string;
            /**
             * Absolute, from `~`, or from the default: the host's first root, or else its user's home
             */
            cwd?: string;
            harness?: string;
            model?: string;
            /**
             * Denies an agent's requests for approval, rather than wait
             */
            nonInteractive?: boolean;
            name?: string;
            /**
             * A prompt, or a command for a shell
             */
            text: string;
            /**
             * Leaves the session's process running
             */
            keep?: boolean;
            /**
             * The turn is interrupted after this long. Default: 86400
             */
            timeoutSec?: number;
          };
          push?: {
            /**
             * Default: every host that has been attached and not detached
             *
             * @minItems 1
             * @maxItems 10000
             */
            hosts?: string[];
            /**
             * The labels that a host must all have, or `*` for every host
             */
            selector?: string;
            /**
             * Default: every key
             *
             * @minItems 1
             * @maxItems 256
             */
            providers?: string[];
          };
          rollout?: {
            release: string;
            /**
             * The labels that a host must all have, or `*` for every host
             */
            selector?: string;
            /**
             * How many hosts go first. Default: 1
             */
            canary?: number;
            /**
             * How many hosts change at once, as "5" or "10%". Default: 25%
             */
            batch?: string;
            /**
             * How many hosts may fail, canaries excepted. Default: 0
             */
            maxFailures?: number;
            /**
             * How long a canary must stay healthy without restarting. Default: 0
             */
            soakSec?: number;
            /**
             * A turn that must succeed on each canary. Needs the sessions:write scope.
             */
            check?: string;
            /**
             * Default: the hub's own
             */
            checkHarness?: string;
            /**
             * The check's time. Default: 600
             */
            checkTimeoutSec?: number;
            /**
             * Cordon each host and wait for its running turns first
             */
            drain?: boolean;
            /**
             * A host that still has running turns after this long fails, untouched. Default: 1800
             */
            drainTimeoutSec?: number;
            /**
             * Allow another family, or a protocol Drover cannot relay
             */
            replace?: boolean;
          };
          restart?: {
            /**
             * The labels that a host must all have, or `*` for every host
             */
            selector?: string;
            /**
             * How many hosts go first. Default: 1
             */
            canary?: number;
            /**
             * How many hosts change at once, as "5" or "10%". Default: 25%
             */
            batch?: string;
            /**
             * How many hosts may fail, canaries excepted. Default: 0
             */
            maxFailures?: number;
            /**
             * How long a canary must stay healthy without restarting. Default: 0
             */
            soakSec?: number;
            /**
             * A turn that must succeed on each canary. Needs the sessions:write scope.
             */
            check?: string;
            /**
             * Default: the hub's own
             */
            checkHarness?: string;
            /**
             * The check's time. Default: 600
             */
            checkTimeoutSec?: number;
            /**
             * Cordon each host and wait for its running turns first
             */
            drain?: boolean;
            /**
             * A host that still has running turns after this long fails, untouched. Default: 1800
             */
            drainTimeoutSec?: number;
          };
        };
        cron?: string;
        /**
         * RFC 3339
         */
        at?: string;
        timeZone: string;
        graceSec: number;
        /**
         * done: its one time has passed
         */
        state: 'active' | 'paused' | 'done';
        pausedBecause?: string;
        /**
         * RFC 3339
         */
        nextAt?: string;
        /**
         * The token whose rights it runs with
         */
        ownerId?: string;
        /**
         * That token's name
         */
        owner?: string;
        /**
         * RFC 3339
         */
        createdAt: string;
        lastFiring?: {
          id: string;
          scheduleId: string;
          /**
           * missed: it was too late to begin. skipped: the one before was still running.
           */
          state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
          /**
           * RFC 3339
           */
          dueAt: string;
          /**
           * Someone asked for it, outside the schedule
           */
          manual: boolean;
          /**
           * RFC 3339
           */
          startedAt: string;
          /**
           * RFC 3339
           */
          finishedAt?: string;
          message?: string;
          errorCode?: string;
          /**
           * The ref of a prompt's session
           */
          session?: string;
          turnId?: string;
          rolloutId?: string;
        };
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'POST /v1/schedules': {
    body: {
      /**
       * Stands for its id in paths
       */
      name?: string;
      cron?: string;
      /**
       * In place of cron: once, in timeZone unless it has an offset
       */
      at?: string;
      /**
       * In place of cron: once, this long from now
       */
      inSec?: number;
      /**
       * IANA. Default: UTC
       */
      timeZone?: string;
      /**
       * How late a firing may still begin. Default: 3600
       */
      graceSec?: number;
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'GET /v1/schedules/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'DELETE /v1/schedules/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'GET /v1/schedules/{id}/firings': {
    params: {
      id: string;
    };
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: {
      /**
       * Newest first
       */
      firings: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'POST /v1/schedules/{id}/run': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      scheduleId: string;
      /**
       * missed: it was too late to begin. skipped: the one before was still running.
       */
      state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
      /**
       * RFC 3339
       */
      dueAt: string;
      /**
       * Someone asked for it, outside the schedule
       */
      manual: boolean;
      /**
       * RFC 3339
       */
      startedAt: string;
      /**
       * RFC 3339
       */
      finishedAt?: string;
      message?: string;
      errorCode?: string;
      /**
       * The ref of a prompt's session
       */
      session?: string;
      turnId?: string;
      rolloutId?: string;
    };
  };
  'POST /v1/schedules/{id}/pause': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'POST /v1/schedules/{id}/resume': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'POST /v1/schedules/{id}/take-over': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      name?: string;
      kind: 'prompt' | 'push' | 'rollout' | 'restart';
      /**
       * Takes exactly one of its fields.
       */
      action: {
        prompt?: {
          /**
           * Default: the default host
           */
          host?: string;
          /**
           * In place of host: the least busy open host with these labels that takes it
           */
          selector?: string;
          /**
           * Absolute, from `~`, or from the default: the host's first root, or else its user's home
           */
          cwd?: string;
          harness?: string;
          model?: string;
          /**
           * Denies an agent's requests for approval, rather than wait
           */
          nonInteractive?: boolean;
          name?: string;
          /**
           * A prompt, or a command for a shell
           */
          text: string;
          /**
           * Leaves the session's process running
           */
          keep?: boolean;
          /**
           * The turn is interrupted after this long. Default: 86400
           */
          timeoutSec?: number;
        };
        push?: {
          /**
           * Default: every host that has been attached and not detached
           *
           * @minItems 1
           * @maxItems 10000
           */
          hosts?: string[];
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * Default: every key
           *
           * @minItems 1
           * @maxItems 256
           */
          providers?: string[];
        };
        rollout?: {
          release: string;
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
          /**
           * Allow another family, or a protocol Drover cannot relay
           */
          replace?: boolean;
        };
        restart?: {
          /**
           * The labels that a host must all have, or `*` for every host
           */
          selector?: string;
          /**
           * How many hosts go first. Default: 1
           */
          canary?: number;
          /**
           * How many hosts change at once, as "5" or "10%". Default: 25%
           */
          batch?: string;
          /**
           * How many hosts may fail, canaries excepted. Default: 0
           */
          maxFailures?: number;
          /**
           * How long a canary must stay healthy without restarting. Default: 0
           */
          soakSec?: number;
          /**
           * A turn that must succeed on each canary. Needs the sessions:write scope.
           */
          check?: string;
          /**
           * Default: the hub's own
           */
          checkHarness?: string;
          /**
           * The check's time. Default: 600
           */
          checkTimeoutSec?: number;
          /**
           * Cordon each host and wait for its running turns first
           */
          drain?: boolean;
          /**
           * A host that still has running turns after this long fails, untouched. Default: 1800
           */
          drainTimeoutSec?: number;
        };
      };
      cron?: string;
      /**
       * RFC 3339
       */
      at?: string;
      timeZone: string;
      graceSec: number;
      /**
       * done: its one time has passed
       */
      state: 'active' | 'paused' | 'done';
      pausedBecause?: string;
      /**
       * RFC 3339
       */
      nextAt?: string;
      /**
       * The token whose rights it runs with
       */
      ownerId?: string;
      /**
       * That token's name
       */
      owner?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      lastFiring?: {
        id: string;
        scheduleId: string;
        /**
         * missed: it was too late to begin. skipped: the one before was still running.
         */
        state: 'running' | 'succeeded' | 'failed' | 'unknown' | 'missed' | 'skipped';
        /**
         * RFC 3339
         */
        dueAt: string;
        /**
         * Someone asked for it, outside the schedule
         */
        manual: boolean;
        /**
         * RFC 3339
         */
        startedAt: string;
        /**
         * RFC 3339
         */
        finishedAt?: string;
        message?: string;
        errorCode?: string;
        /**
         * The ref of a prompt's session
         */
        session?: string;
        turnId?: string;
        rolloutId?: string;
      };
    };
  };
  'GET /v1/remnants': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: RemnantList;
  };
  'POST /v1/remnants/{id}/retry': {
    params: {
      id: string;
    };
    reply: RemnantRetry;
  };
  'POST /v1/remnants/{id}/recover': {
    params: {
      id: string;
    };
    body: Attestation;
    reply: RemnantView;
  };
  'GET /v1/doctor': {
    reply: Diagnosis;
  };
  'GET /v1/hosts/{name}/doctor': {
    params: {
      name: string;
    };
    reply: Diagnosis;
  };
  'POST /v1/hosts/{name}/service': {
    params: {
      name: string;
    };
    reply: ServiceInstalled;
  };
  'GET /v1/hosts/{name}/logs': {
    params: {
      name: string;
    };
    query?: {
      lines?: number;
      follow?: boolean;
    };
  };
  'GET /v1/search': {
    query?: {
      q?: string;
      scope?: 'all' | 'live' | 'archived';
      host?: string;
    };
    reply: {
      /**
       * Up to 100 running sessions whose id, title, prompt or directory matches
       */
      live: {
        id: string;
        /**
         * HOST:ID
         */
        ref: string;
        title: string;
        /**
         * The last part of its directory's path
         */
        project: string;
        state: string;
        age: string;
        host: string;
        /**
         * RFC 3339
         */
        updatedAt?: string;
        /**
         * Its host is away: this was last known
         */
        offline?: boolean;
        askPending?: boolean;
        approvalPending?: boolean;
        archived?: boolean;
        /**
         * The newest three
         */
        hits?: {
          transcriptKey: string;
          position: {
            entry: number;
            item: number;
          };
          /**
           * Plain text, in pieces
           */
          snippet: {
            text: string;
            match?: boolean;
          }[];
        }[];
        hitCount?: number;
        /**
         * The session above a subagent
         */
        topLevel?: {
          id: string;
          /**
           * HOST:ID
           */
          ref: string;
          title: string;
          /**
           * The last part of its directory's path
           */
          project: string;
          state: string;
          age: string;
        };
      }[];
      /**
       * Up to 20 ended ones
       */
      past: {
        id: string;
        /**
         * HOST:ID
         */
        ref: string;
        title: string;
        /**
         * The last part of its directory's path
         */
        project: string;
        state: string;
        age: string;
        host: string;
        /**
         * RFC 3339
         */
        updatedAt?: string;
        /**
         * Its host is away: this was last known
         */
        offline?: boolean;
        askPending?: boolean;
        approvalPending?: boolean;
        archived?: boolean;
        /**
         * The newest three
         */
        hits?: {
          transcriptKey: string;
          position: {
            entry: number;
            item: number;
          };
          /**
           * Plain text, in pieces
           */
          snippet: {
            text: string;
            match?: boolean;
          }[];
        }[];
        hitCount?: number;
        /**
         * The session above a subagent
         */
        topLevel?: {
          id: string;
          /**
           * HOST:ID
           */
          ref: string;
          title: string;
          /**
           * The last part of its directory's path
           */
          project: string;
          state: string;
          age: string;
        };
      }[];
      /**
       * Up to 20 with a message that matches. Absent when messages are not indexed.
       */
      inSessions?: {
        id: string;
        /**
         * HOST:ID
         */
        ref: string;
        title: string;
        /**
         * The last part of its directory's path
         */
        project: string;
        state: string;
        age: string;
        host: string;
        /**
         * RFC 3339
         */
        updatedAt?: string;
        /**
         * Its host is away: this was last known
         */
        offline?: boolean;
        askPending?: boolean;
        approvalPending?: boolean;
        archived?: boolean;
        /**
         * The newest three
         */
        hits?: {
          transcriptKey: string;
          position: {
            entry: number;
            item: number;
          };
          /**
           * Plain text, in pieces
           */
          snippet: {
            text: string;
            match?: boolean;
          }[];
        }[];
        hitCount?: number;
        /**
         * The session above a subagent
         */
        topLevel?: {
          id: string;
          /**
           * HOST:ID
           */
          ref: string;
          title: string;
          /**
           * The last part of its directory's path
           */
          project: string;
          state: string;
          age: string;
        };
      }[];
      /**
       * `live` is running and not archived. Default: all
       */
      scope: 'all' | 'live' | 'archived';
    };
  };
  'GET /v1/usage': {
    query?: {
      groupBy?: string;
      from?: string;
      to?: string;
      host?: string;
      selector?: string;
      project?: string;
      model?: string;
      format?: 'json' | 'csv';
    };
    reply: {
      /**
       * A day in UTC, as YYYY-MM-DD
       */
      from: string;
      /**
       * A day in UTC, as YYYY-MM-DD
       */
      to: string;
      groupBy: ('day' | 'host' | 'project' | 'model')[];
      /**
       * Sorted by the groups. One without usage has no row.
       */
      rows: {
        /**
         * A day in UTC, as YYYY-MM-DD
         */
        day?: string;
        host?: string;
        project?: string;
        model?: string;
        /**
         * Finished turns that reported tokens or a cost
         */
        turns: number;
        inputTokens: number;
        outputTokens: number;
        cacheReadTokens: number;
        cacheWriteTokens: number;
        /**
         * A part of `outputTokens`, where it is reported
         */
        thoughtTokens: number;
        /**
         * Only a lower bound, unless the next two are 0. So are the other counts.
         */
        totalTokens: number;
        /**
         * These may have spent more than is counted
         */
        turnsWithPartialTokens: number;
        /**
         * Their tokens are unknown. Only those with a cost are in `turns`.
         */
        turnsWithoutTokens: number;
        /**
         * The hosts' estimates, by currency. Empty if none was reported.
         */
        cost: {
          [k: string]: number;
        };
        turnsWithoutCost: number;
      }[];
      total: {
        /**
         * Finished turns that reported tokens or a cost
         */
        turns: number;
        inputTokens: number;
        outputTokens: number;
        cacheReadTokens: number;
        cacheWriteTokens: number;
        /**
         * A part of `outputTokens`, where it is reported
         */
        thoughtTokens: number;
        /**
         * Only a lower bound, unless the next two are 0. So are the other counts.
         */
        totalTokens: number;
        /**
         * These may have spent more than is counted
         */
        turnsWithPartialTokens: number;
        /**
         * Their tokens are unknown. Only those with a cost are in `turns`.
         */
        turnsWithoutTokens: number;
        /**
         * The hosts' estimates, by currency. Empty if none was reported.
         */
        cost: {
          [k: string]: number;
        };
        turnsWithoutCost: number;
      };
    };
  };
  'GET /v1/budgets': {
    reply: {
      budgets: {
        name: string;
        /**
         * Of the calendar, in UTC. A week begins on Monday.
         */
        period: 'day' | 'week' | 'month';
        limit: number;
        /**
         * `tokens`, or a currency such as `USD`
         */
        unit: string;
        /**
         * A project's path
         */
        project?: string;
        /**
         * As the host names it
         */
        model?: string;
        /**
         * The labels that a host must all have. Empty means every host.
         */
        selector: string;
        /**
         * A day in UTC, as YYYY-MM-DD
         */
        periodStart: string;
        /**
         * In this period
         */
        spent: number;
        /**
         * Turns of this period whose spending in this unit is unknown or partial. With any, `spent` and `percent` are lower bounds.
         */
        incompleteTurns: number;
        /**
         * Rounded down
         */
        percent: number;
        /**
         * Changes at 80% and at 100%
         */
        state: 'ok' | 'warning' | 'exceeded';
      }[];
    };
  };
  'PUT /v1/budgets/{name}': {
    params: {
      name: string;
    };
    body: {
      /**
       * Of the calendar, in UTC. A week begins on Monday.
       */
      period: 'day' | 'week' | 'month';
      limit: number;
      /**
       * `tokens`, or a currency such as `USD`
       */
      unit: string;
      /**
       * A project's path
       */
      project?: string;
      /**
       * As the host names it
       */
      model?: string;
      /**
       * The labels that a host must all have, or `*` for every host
       */
      selector?: string;
    };
    reply: {
      name: string;
      /**
       * Of the calendar, in UTC. A week begins on Monday.
       */
      period: 'day' | 'week' | 'month';
      limit: number;
      /**
       * `tokens`, or a currency such as `USD`
       */
      unit: string;
      /**
       * A project's path
       */
      project?: string;
      /**
       * As the host names it
       */
      model?: string;
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      /**
       * A day in UTC, as YYYY-MM-DD
       */
      periodStart: string;
      /**
       * In this period
       */
      spent: number;
      /**
       * Turns of this period whose spending in this unit is unknown or partial. With any, `spent` and `percent` are lower bounds.
       */
      incompleteTurns: number;
      /**
       * Rounded down
       */
      percent: number;
      /**
       * Changes at 80% and at 100%
       */
      state: 'ok' | 'warning' | 'exceeded';
    };
  };
  'DELETE /v1/budgets/{name}': {
    params: {
      name: string;
    };
    reply: {
      name: string;
      /**
       * Of the calendar, in UTC. A week begins on Monday.
       */
      period: 'day' | 'week' | 'month';
      limit: number;
      /**
       * `tokens`, or a currency such as `USD`
       */
      unit: string;
      /**
       * A project's path
       */
      project?: string;
      /**
       * As the host names it
       */
      model?: string;
      /**
       * The labels that a host must all have. Empty means every host.
       */
      selector: string;
      /**
       * A day in UTC, as YYYY-MM-DD
       */
      periodStart: string;
      /**
       * In this period
       */
      spent: number;
      /**
       * Turns of this period whose spending in this unit is unknown or partial. With any, `spent` and `percent` are lower bounds.
       */
      incompleteTurns: number;
      /**
       * Rounded down
       */
      percent: number;
      /**
       * Changes at 80% and at 100%
       */
      state: 'ok' | 'warning' | 'exceeded';
    };
  };
  'GET /v1/notices': {
    reply: {
      notices: {
        /**
         * KIND:SUBJECT
         */
        id: string;
        kind: 'hostOffline' | 'budgetExceeded' | 'budgetWarning';
        /**
         * The host's or the budget's name
         */
        subject: string;
        /**
         * A host's sessions that were live when last seen
         */
        affectedSessions?: number;
        /**
         * The same, for a person
         */
        message: string;
      }[];
    };
  };
  'GET /v1/credentials': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: CredentialList;
  };
  'PUT /v1/credentials/{provider}': {
    params: {
      provider: string;
    };
    body: SetCredentialBody;
    reply: CredentialView;
  };
  'DELETE /v1/credentials/{provider}': {
    params: {
      provider: string;
    };
    query?: {
      report?: boolean;
    };
    reply: KeyReport;
  };
  'POST /v1/credentials/{provider}/reinstate': {
    params: {
      provider: string;
    };
    reply: CredentialView;
  };
  'POST /v1/credentials/{provider}/revoke': {
    params: {
      provider: string;
    };
    body: RevokeBody;
    reply: KeyReport;
  };
  'POST /v1/credential-pushes': {
    body: PushBody;
    reply: KeyReport;
  };
  'GET /v1/credential-status': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: CredentialStatus;
  };
  'GET /v1/releases': {
    query?: {
      limit?: number;
      cursor?: string;
    };
    reply: ReleaseList;
  };
  'POST /v1/releases': {
    query: {
      version: string;
      platform?: string;
      family?: string;
    };
    reply: ReleaseView;
  };
  'POST /v1/releases/bundled': {
    body: BundledReleaseBody;
    reply: ReleaseView;
  };
  'DELETE /v1/releases/{version}': {
    params: {
      version: string;
    };
  };
  'PUT /v1/target-release': {
    body: ReleaseVersion;
    reply: ReleaseVersion;
  };
  'GET /v1/sessions/{ref}/approvals': {
    params: {
      ref: string;
    };
    reply: {
      approvals: {
        escalationId: string;
        tool: string;
        /**
         * The command, or its title
         */
        action: string;
        path: string;
        /**
         * Its text, diffs, paths and input
         */
        details: string;
        /**
         * True only in a list. Read the request itself for the rest.
         */
        isCut: boolean;
        /**
         * Why it cannot be approved
         */
        denyOnlyReason?: string;
      }[];
    };
  };
  'GET /v1/sessions/{ref}/approvals/{escalationId}': {
    params: {
      ref: string;
      escalationId: string;
    };
    reply: {
      escalationId: string;
      tool: string;
      /**
       * The command, or its title
       */
      action: string;
      path: string;
      /**
       * Its text, diffs, paths and input
       */
      details: string;
      /**
       * True only in a list. Read the request itself for the rest.
       */
      isCut: boolean;
      /**
       * Why it cannot be approved
       */
      denyOnlyReason?: string;
    };
  };
  'POST /v1/sessions/{ref}/approvals/{escalationId}': {
    params: {
      ref: string;
      escalationId: string;
    };
    body: {
      approve: boolean;
    };
    reply: {
      escalationId: string;
      approved: boolean;
    };
  };
  'GET /v1/sessions': {
    query?: {
      host?: string;
      status?: string;
      search?: string;
      limit?: number;
      cursor?: string;
    };
    reply: {
      sessions: {
        /**
         * HOST:ID
         */
        ref: string;
        host: string;
        /**
         * The host's word for it, or `unknown` if that was `active` and the host is away
         */
        status: string;
        /**
         * Its name, or else how it began
         */
        title: string;
        cwd: string;
        /**
         * RFC 3339
         */
        createdAt?: string;
        /**
         * RFC 3339
         */
        updatedAt?: string;
        activeTurnId?: string;
        lastTurn?: {
          id?: string;
          /**
           * `lost`: the session's process ended during it, as when its host went down. `unknown`: it was running when its host was last heard.
           */
          outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost' | 'unknown';
          /**
           * Of the command that it ended with
           */
          exitCode?: number;
        };
        /**
         * Present while it waits for a person
         */
        waitingFor?: 'approval' | 'question';
        /**
         * Who started it. A session that was not started through Drover has none.
         */
        owner?: {
          name: string;
          tokenId?: string;
        };
        /**
         * Present while its host is away: when this was last known
         */
        lastSeenAt?: string;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'POST /v1/sessions': {
    body: {
      /**
       * Default: the default host
       */
      host?: string;
      /**
       * In place of host: the least busy open host with these labels that takes it
       */
      selector?: string;
      /**
       * Absolute, from `~`, or from the default: the host's first root, or else its user's home
       */
      cwd?: string;
      harness?: string;
      model?: string;
      /**
       * Denies an agent's requests for approval, rather than wait
       */
      nonInteractive?: boolean;
      name?: string;
      /**
       * A prompt, or a command for a shell
       */
      text?: string;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      host: string;
      /**
       * The host's word for it, or `unknown` if that was `active` and the host is away
       */
      status: string;
      /**
       * Its name, or else how it began
       */
      title: string;
      cwd: string;
      /**
       * RFC 3339
       */
      createdAt?: string;
      /**
       * RFC 3339
       */
      updatedAt?: string;
      activeTurnId?: string;
      lastTurn?: {
        id?: string;
        /**
         * `lost`: the session's process ended during it, as when its host went down. `unknown`: it was running when its host was last heard.
         */
        outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost' | 'unknown';
        /**
         * Of the command that it ended with
         */
        exitCode?: number;
      };
      /**
       * Present while it waits for a person
       */
      waitingFor?: 'approval' | 'question';
      /**
       * Who started it. A session that was not started through Drover has none.
       */
      owner?: {
        name: string;
        tokenId?: string;
      };
      /**
       * Present while its host is away: when this was last known
       */
      lastSeenAt?: string;
      turnId?: string;
      /**
       * Why it did not get its name, or a mistake in its hub's settings
       */
      warning?: string;
    };
  };
  'GET /v1/sessions/{ref}': {
    params: {
      ref: string;
    };
    query?: {
      cursor?: string;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      host: string;
      /**
       * The host's word for it, or `unknown` if that was `active` and the host is away
       */
      status: string;
      /**
       * Its name, or else how it began
       */
      title: string;
      cwd: string;
      /**
       * RFC 3339
       */
      createdAt?: string;
      /**
       * RFC 3339
       */
      updatedAt?: string;
      activeTurnId?: string;
      lastTurn?: {
        id?: string;
        /**
         * `lost`: the session's process ended during it, as when its host went down. `unknown`: it was running when its host was last heard.
         */
        outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost' | 'unknown';
        /**
         * Of the command that it ended with
         */
        exitCode?: number;
      };
      /**
       * Present while it waits for a person
       */
      waitingFor?: 'approval' | 'question';
      /**
       * Who started it. A session that was not started through Drover has none.
       */
      owner?: {
        name: string;
        tokenId?: string;
      };
      /**
       * Present while its host is away: when this was last known
       */
      lastSeenAt?: string;
      /**
       * Oldest first. A long turn spans pages.
       */
      turns: {
        id: string;
        status: 'inProgress' | 'completed' | 'failed' | 'interrupted';
        /**
         * `lost`: the session's process ended during it, as when its host went down.
         */
        outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost';
        /**
         * Present while it waits for a person
         */
        waitingFor?: 'approval' | 'question';
        input: string;
        /**
         * Of its commands
         */
        output: string;
        /**
         * Left out of `output`, past 8 MiB. The stream has every byte.
         */
        outputOmittedBytes?: number;
        /**
         * The agent's replies
         */
        message: string;
        /**
         * Of the command that it ended with
         */
        exitCode?: number;
        error?: string;
        /**
         * Requests for approval that were denied as nobody was there
         */
        deniedRequests?: number;
        /**
         * From the hub, once the turn has ended. Up to 16.
         */
        warnings?: string[];
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'DELETE /v1/sessions/{ref}': {
    params: {
      ref: string;
    };
    query?: {
      force?: boolean;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      deleted: true;
    };
  };
  'GET /v1/sessions/{ref}/resolve': {
    params: {
      ref: string;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
    };
  };
  'GET /v1/sessions/{ref}/wait': {
    params: {
      ref: string;
    };
    query?: {
      waitSec?: number;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      /**
       * False if the time ran out first
       */
      isIdle: boolean;
      /**
       * The newest, with only the end of long output
       */
      turn?: {
        id: string;
        status: 'inProgress' | 'completed' | 'failed' | 'interrupted';
        /**
         * `lost`: the session's process ended during it, as when its host went down.
         */
        outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost';
        /**
         * Present while it waits for a person
         */
        waitingFor?: 'approval' | 'question';
        input: string;
        /**
         * Of its commands
         */
        output: string;
        /**
         * Left out of `output`, past 8 MiB. The stream has every byte.
         */
        outputOmittedBytes?: number;
        /**
         * The agent's replies
         */
        message: string;
        /**
         * Of the command that it ended with
         */
        exitCode?: number;
        error?: string;
        /**
         * Requests for approval that were denied as nobody was there
         */
        deniedRequests?: number;
        /**
         * From the hub, once the turn has ended. Up to 16.
         */
        warnings?: string[];
      };
    };
  };
  'POST /v1/sessions/{ref}/turns': {
    params: {
      ref: string;
    };
    body: {
      /**
       * A prompt, or a command for a shell
       */
      text: string;
      /**
       * Chosen by the caller. Sending it again returns the first result.
       */
      mutationId?: string;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      turnId?: string;
    };
  };
  'POST /v1/sessions/{ref}/interrupt': {
    params: {
      ref: string;
    };
    body: {
      /**
       * The turn to end. Default: the one that runs now
       */
      turnId?: string;
      /**
       * Chosen by the caller. Sending it again returns the first result.
       */
      mutationId?: string;
    };
    reply: {
      /**
       * HOST:ID
       */
      ref: string;
      turnId?: string;
    };
  };
  'GET /v1/sessions/{ref}/turns/{turnId}': {
    params: {
      ref: string;
      turnId: string;
    };
    query?: {
      waitSec?: number;
    };
    reply: {
      id: string;
      status: 'inProgress' | 'completed' | 'failed' | 'interrupted';
      /**
       * `lost`: the session's process ended during it, as when its host went down.
       */
      outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost';
      /**
       * Present while it waits for a person
       */
      waitingFor?: 'approval' | 'question';
      input: string;
      /**
       * Of its commands
       */
      output: string;
      /**
       * Left out of `output`, past 8 MiB. The stream has every byte.
       */
      outputOmittedBytes?: number;
      /**
       * The agent's replies
       */
      message: string;
      /**
       * Of the command that it ended with
       */
      exitCode?: number;
      error?: string;
      /**
       * Requests for approval that were denied as nobody was there
       */
      deniedRequests?: number;
      /**
       * From the hub, once the turn has ended. Up to 16.
       */
      warnings?: string[];
    };
  };
  'GET /v1/sessions/{ref}/turns/{turnId}/events': {
    params: {
      ref: string;
      turnId: string;
    };
  };
  'GET /v1/sessions/{ref}/events': {
    params: {
      ref: string;
    };
  };
  'GET /v1/sessions/{ref}/export': {
    params: {
      ref: string;
    };
    query?: {
      format?: 'json' | 'markdown';
    };
    reply: {
      session: {
        /**
         * HOST:ID
         */
        ref: string;
        host: string;
        /**
         * The host's word for it, or `unknown` if that was `active` and the host is away
         */
        status: string;
        /**
         * Its name, or else how it began
         */
        title: string;
        cwd: string;
        /**
         * RFC 3339
         */
        createdAt?: string;
        /**
         * RFC 3339
         */
        updatedAt?: string;
        activeTurnId?: string;
        lastTurn?: {
          id?: string;
          /**
           * `lost`: the session's process ended during it, as when its host went down. `unknown`: it was running when its host was last heard.
           */
          outcome: 'running' | 'completed' | 'failed' | 'interrupted' | 'lost' | 'unknown';
          /**
           * Of the command that it ended with
           */
          exitCode?: number;
        };
        /**
         * Present while it waits for a person
         */
        waitingFor?: 'approval' | 'question';
        /**
         * Who started it. A session that was not started through Drover has none.
         */
        owner?: {
          name: string;
          tokenId?: string;
        };
        /**
         * Present while its host is away: when this was last known
         */
        lastSeenAt?: string;
      };
      /**
       * RFC 3339
       */
      exportedAt: string;
      /**
       * AppWire's turns, oldest first, each with all of its items
       */
      turns: {
        [k: string]: unknown;
      }[];
    };
  };
  'POST /v1/sessions/{ref}/shares': {
    params: {
      ref: string;
    };
    body: {
      /**
       * Whom or what it is for. Its readers do not see this.
       */
      name?: string;
      /**
       * Default: 604800. Cut to the caller's own expiry.
       */
      expiresInSec?: number;
    };
    reply: {
      id: string;
      /**
       * HOST:ID
       */
      ref: string;
      name?: string;
      /**
       * `lapsed`: its creator may no longer read the session. `suspended`: by a restore
       */
      state: 'active' | 'expired' | 'revoked' | 'lapsed' | 'suspended';
      /**
       * The token that created it
       */
      ownerId?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * RFC 3339
       */
      expiresAt: string;
      /**
       * RFC 3339
       */
      revokedAt?: string;
      /**
       * RFC 3339
       */
      lastUsedAt?: string;
      /**
       * The link. Shown once: a replay lacks it
       */
      url?: string;
      /**
       * What follows the link's #
       */
      secret?: string;
    };
  };
  'GET /v1/shares': {
    query?: {
      ref?: string;
      all?: boolean;
      limit?: number;
      cursor?: string;
    };
    reply: {
      shares: {
        id: string;
        /**
         * HOST:ID
         */
        ref: string;
        name?: string;
        /**
         * `lapsed`: its creator may no longer read the session. `suspended`: by a restore
         */
        state: 'active' | 'expired' | 'revoked' | 'lapsed' | 'suspended';
        /**
         * The token that created it
         */
        ownerId?: string;
        /**
         * RFC 3339
         */
        createdAt: string;
        /**
         * RFC 3339
         */
        expiresAt: string;
        /**
         * RFC 3339
         */
        revokedAt?: string;
        /**
         * RFC 3339
         */
        lastUsedAt?: string;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'GET /v1/shares/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      /**
       * HOST:ID
       */
      ref: string;
      name?: string;
      /**
       * `lapsed`: its creator may no longer read the session. `suspended`: by a restore
       */
      state: 'active' | 'expired' | 'revoked' | 'lapsed' | 'suspended';
      /**
       * The token that created it
       */
      ownerId?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * RFC 3339
       */
      expiresAt: string;
      /**
       * RFC 3339
       */
      revokedAt?: string;
      /**
       * RFC 3339
       */
      lastUsedAt?: string;
    };
  };
  'DELETE /v1/shares/{id}': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      /**
       * HOST:ID
       */
      ref: string;
      name?: string;
      /**
       * `lapsed`: its creator may no longer read the session. `suspended`: by a restore
       */
      state: 'active' | 'expired' | 'revoked' | 'lapsed' | 'suspended';
      /**
       * The token that created it
       */
      ownerId?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * RFC 3339
       */
      expiresAt: string;
      /**
       * RFC 3339
       */
      revokedAt?: string;
      /**
       * RFC 3339
       */
      lastUsedAt?: string;
    };
  };
  'POST /v1/shares/{id}/reinstate': {
    params: {
      id: string;
    };
    reply: {
      id: string;
      /**
       * HOST:ID
       */
      ref: string;
      name?: string;
      /**
       * `lapsed`: its creator may no longer read the session. `suspended`: by a restore
       */
      state: 'active' | 'expired' | 'revoked' | 'lapsed' | 'suspended';
      /**
       * The token that created it
       */
      ownerId?: string;
      /**
       * RFC 3339
       */
      createdAt: string;
      /**
       * RFC 3339
       */
      expiresAt: string;
      /**
       * RFC 3339
       */
      revokedAt?: string;
      /**
       * RFC 3339
       */
      lastUsedAt?: string;
    };
  };
  'GET /v1/inbox': {
    query?: {
      kind?: 'approval' | 'question' | 'error';
      host?: string;
      limit?: number;
      cursor?: string;
    };
    reply: {
      items: {
        kind: 'approval' | 'question' | 'error';
        /**
         * What is to be approved, the question, or the error
         */
        text: string;
        /**
         * For `evener/sandbox/escalation/resolve`
         */
        escalationId?: string;
        /**
         * Of an error's turn. `lost`: its process ended during it, as when its host went down.
         */
        outcome?: 'failed' | 'lost';
        /**
         * Of an error
         */
        turnId?: string;
        tool?: string;
        /**
         * Why it cannot be approved
         */
        denyOnlyReason?: string;
        /**
         * A question's first answers
         */
        options?: string[];
        ref: string;
        host: string;
        title: string;
        project: string;
        /**
         * RFC 3339
         */
        since: string;
        /**
         * False if this is only what the host last said
         */
        reachable: boolean;
      }[];
      /**
       * Absent on the last page
       */
      nextCursor?: string;
    };
  };
  'GET /v1/session-counts': {
    reply: {
      hosts: {
        host: string;
        /**
         * Running and not archived. Zero while a host is offline.
         */
        live: number;
        working: number;
        /**
         * Waiting for a person, errors included
         */
        needsYou: number;
      }[];
    };
  };
  'POST /v1/rpc': {
    body: {
      /**
       * An AppWire method
       */
      method: string;
      /**
       * The method's params, an object
       */
      params?: {
        [k: string]: unknown;
      };
    };
    /**
     * The method's result, as /rpc gives it
     */
    reply: {
      [k: string]: unknown;
    };
  };
}
export interface CreateTokenBody {
  name: string;
  /**
   * @minItems 1
   * @maxItems 64
   */
  scopes: (
    'read' | 'sessions:write' | 'hosts:operate' | 'hosts:write' | 'credentials:write' | 'admin'
  )[];
  /**
   * Added to the caller's own selector
   */
  selector?:
    | string
    | {
        [k: string]: string;
      };
  /**
   * Default: the caller's own expiry
   */
  expiresAt?: string;
  expiresInSec?: number;
}
export interface IssuedToken {
  id: string;
  name: string;
  /**
   * @minItems 1
   * @maxItems 64
   */
  scopes: (
    'read' | 'sessions:write' | 'hosts:operate' | 'hosts:write' | 'credentials:write' | 'admin'
  )[];
  /**
   * The labels that a host must all have. Empty means every host.
   */
  selector: string;
  /**
   * `suspended`: by a restore, until an admin reinstates it
   */
  state: 'active' | 'expired' | 'revoked' | 'suspended';
  /**
   * The token with which this one ends
   */
  ownerId?: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  expiresAt?: string;
  /**
   * RFC 3339
   */
  revokedAt?: string;
  /**
   * RFC 3339
   */
  lastUsedAt?: string;
  /**
   * Until when the secret from before a rotation works
   */
  overlapEndsAt?: string;
  /**
   * Shown once: a replay lacks it
   */
  token?: string;
}
export interface TokenList {
  tokens: TokenView[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface TokenView {
  id: string;
  name: string;
  /**
   * @minItems 1
   * @maxItems 64
   */
  scopes: (
    'read' | 'sessions:write' | 'hosts:operate' | 'hosts:write' | 'credentials:write' | 'admin'
  )[];
  /**
   * The labels that a host must all have. Empty means every host.
   */
  selector: string;
  /**
   * `suspended`: by a restore, until an admin reinstates it
   */
  state: 'active' | 'expired' | 'revoked' | 'suspended';
  /**
   * The token with which this one ends
   */
  ownerId?: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  expiresAt?: string;
  /**
   * RFC 3339
   */
  revokedAt?: string;
  /**
   * RFC 3339
   */
  lastUsedAt?: string;
  /**
   * Until when the secret from before a rotation works
   */
  overlapEndsAt?: string;
}
export interface RevokedToken {
  id: string;
  name: string;
  /**
   * @minItems 1
   * @maxItems 64
   */
  scopes: (
    'read' | 'sessions:write' | 'hosts:operate' | 'hosts:write' | 'credentials:write' | 'admin'
  )[];
  /**
   * The labels that a host must all have. Empty means every host.
   */
  selector: string;
  /**
   * `suspended`: by a restore, until an admin reinstates it
   */
  state: 'active' | 'expired' | 'revoked' | 'suspended';
  /**
   * The token with which this one ends
   */
  ownerId?: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  expiresAt?: string;
  /**
   * RFC 3339
   */
  revokedAt?: string;
  /**
   * RFC 3339
   */
  lastUsedAt?: string;
  /**
   * Until when the secret from before a rotation works
   */
  overlapEndsAt?: string;
  /**
   * The sessions with a process that it or its descendants started, up to 1,000
   */
  sessions: {
    ref: string;
    /**
     * Before any stop
     */
    status: string;
    /**
     * Who started it. A session that was not started through Drover has none.
     */
    owner: {
      name: string;
      tokenId?: string;
    };
    stopped: boolean;
    /**
     * Why it is not known to have stopped
     */
    error?: string;
  }[];
  hasMoreSessions?: boolean;
}
export interface RotateTokenBody {
  /**
   * How long the old secret keeps working. Default: 3600
   */
  overlapSec?: number;
}
export interface HostList {
  hosts: HostView[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface HostView {
  name: string;
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key on the replica that takes this call; read once and sealed
   */
  keyPath?: string;
  /**
   * The hub's binary on the host
   */
  evenerPath?: string;
  /**
   * hub.toml on the host; goes with addr
   */
  configPath?: string;
  /**
   * Where a hub that Drover starts listens; goes with configPath
   */
  addr?: string;
  /**
   * Project directories
   */
  roots?: string[];
  origin: string;
  generation: number;
  incarnationId: string;
  attached: boolean;
  serverName?: string;
  serverVersion?: string;
  /**
   * The running build, as last seen
   */
  hubVersion?: string;
  os?: string;
  arch?: string;
  lastAttachError?: string;
  midAttach: boolean;
  removed: boolean;
  /**
   * Sessions kept of a removed host
   */
  retainedRows?: number;
  rowsTruncated?: boolean;
  openRemnantId?: string;
  escalationAgeSec?: number;
  /**
   * new: never attached. blocked: a key was refused, and Drover stopped retrying.
   */
  state: 'new' | 'online' | 'offline' | 'blocked' | 'detached' | 'removed';
  isDefault: boolean;
  labels: {
    [k: string]: string;
  };
  /**
   * Absent if it takes new sessions
   */
  cordons?: {
    /**
     * `operator`, or `rollout ID`
     */
    holder: string;
    /**
     * The name of the token that set it
     */
    actor: string;
    reason?: string;
    /**
     * RFC 3339
     */
    since: string;
  }[];
  /**
   * The pinned fingerprint
   */
  hostKey?: string;
  usesDroverKey: boolean;
  /**
   * First hop first
   */
  jumps?: {
    /**
     * [user@]host[:port], [v6]:port or ssh://…
     */
    address: string;
    /**
     * The login, unless the address has one
     */
    user?: string;
    /**
     * The pinned fingerprint
     */
    hostKey?: string;
    usesDroverKey: boolean;
  }[];
  /**
   * RFC 3339
   */
  lastSeenAt?: string;
  /**
   * The replica that watches this host
   */
  watcher?: string;
  /**
   * The unfinished operation that holds this host
   */
  operationId?: string;
}
export interface AddHostBody {
  name: string;
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key on the replica that takes this call; read once and sealed
   */
  keyPath?: string;
  /**
   * The hub's binary on the host
   */
  evenerPath?: string;
  /**
   * hub.toml on the host; goes with addr
   */
  configPath?: string;
  /**
   * Where a hub that Drover starts listens; goes with configPath
   */
  addr?: string;
  /**
   * Project directories
   */
  roots?: string[];
  /**
   * A private key's text, sealed on arrival. Empty selects Drover's own key.
   */
  privateKey?: string;
  /**
   * Opens an encrypted key; not kept
   */
  passphrase?: string;
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
  /**
   * Jump hosts, first hop first
   *
   * @maxItems 8
   */
  jumps?: Jump[];
  labels?: {
    [k: string]: string;
  };
  /**
   * Chosen by the caller. Sending it again returns the first result.
   */
  mutationId?: string;
}
/**
 * One that the host already has keeps a key or pin that is left out.
 */
export interface Jump {
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key's text, sealed on arrival. Empty selects Drover's own key.
   */
  privateKey?: string;
  /**
   * Opens an encrypted key; not kept
   */
  passphrase?: string;
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
}
export interface HostMutation {
  /**
   * ambiguous: an add without a mutationId found the same entry already there.
   */
  outcome: 'committed' | 'committed-with-teardown-failure' | 'ambiguous';
  host: HostView;
  remnantId?: string;
  /**
   * What is left on a machine, and why
   */
  warning?: string;
}
/**
 * Absent fields keep their value; empty ones are cleared. A pin can only be replaced.
 */
export interface UpdateHostBody {
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address?: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key on the replica that takes this call; read once and sealed
   */
  keyPath?: string;
  /**
   * The hub's binary on the host
   */
  evenerPath?: string;
  /**
   * hub.toml on the host; goes with addr
   */
  configPath?: string;
  /**
   * Where a hub that Drover starts listens; goes with configPath
   */
  addr?: string;
  /**
   * Project directories
   */
  roots?: string[];
  /**
   * A private key's text, sealed on arrival. Empty selects Drover's own key.
   */
  privateKey?: string;
  /**
   * Opens an encrypted key; not kept
   */
  passphrase?: string;
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
  /**
   * Jump hosts, first hop first
   *
   * @maxItems 8
   */
  jumps?: Jump[];
  /**
   * Chosen by the caller. Sending it again returns the first result.
   */
  mutationId?: string;
  expectedGeneration?: number;
  expectedIncarnationId?: string;
  /**
   * Leave the pushed keys and Drover's own on the machine that it leaves
   */
  keepKeys?: boolean;
}
export interface TrustHostBody {
  /**
   * A SHA256:… fingerprint or a public key line
   */
  hostKey: string;
  /**
   * The address of the jump host whose key this is, if it is not the host's
   */
  jump?: string;
  /**
   * Chosen by the caller. Sending it again returns the first result.
   */
  mutationId?: string;
  expectedGeneration?: number;
  expectedIncarnationId?: string;
}
/**
 * Each jump needs its hostKey. Nothing is kept.
 */
export interface SshProbeBody {
  /**
   * What messages call it
   */
  name: string;
  /**
   * Use this host's jump hosts and login key, in place of those that are left out
   */
  asHost?: string;
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key's text, sealed on arrival. Empty selects Drover's own key.
   */
  privateKey?: string;
  /**
   * Opens an encrypted key; not kept
   */
  passphrase?: string;
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
  /**
   * Jump hosts, first hop first
   *
   * @maxItems 8
   */
  jumps?: Jump[];
}
export interface SshProbe {
  /**
   * The fingerprint that the host presents
   */
  hostKey: string;
  /**
   * untried: no hostKey was given.
   */
  login: 'accepted' | 'refused' | 'untried';
  /**
   * Whether a key that nobody checked may be pinned
   */
  trustOnFirstUse: boolean;
}
export interface AttachResult {
  attached: boolean;
  host: string;
  serverName?: string;
  serverVersion?: string;
  protocolVersion: string;
  hubVersion?: string;
  os: string;
  arch: string;
  features: {
    [k: string]: boolean;
  };
}
export interface DefaultHost {
  name?: string;
}
export interface Planned {
  outcome: 'planned';
  plan: Plan;
  /**
   * Single-use; good for 5 minutes on any replica
   */
  token: string;
  digest: string;
  warnings: string[];
}
export interface Plan {
  host: string;
  generation: number;
  targetPath: string;
  /**
   * The release that would be deployed
   */
  controllerRevision: string;
  restartFollows: boolean;
  factsRevision: string;
  hubTomlFingerprint: string;
  /**
   * RFC 3339
   */
  factsCapturedAt: string;
  factsAgeSec: number;
  /**
   * Empty when no hub answers
   */
  runningVersion: string;
  runningHealthy: boolean;
  runningProcessStartTime?: string;
}
export interface NoPlan {
  outcome: 'no-token';
  staleFacts: {
    message: string;
    attached: boolean;
    reason:
      | 'refresh-failed'
      | 'probe-failed'
      | 'remnant-open'
      | 'controller-dirty'
      | 'target-unwritable'
      | 'target-missing-prereq'
      | 'target-unit-findings';
  };
  /**
   * True when planning again will not help by itself
   */
  terminal: boolean;
  remnantId?: string;
}
export interface Inventory {
  /**
   * @maxItems 10000
   */
  hosts: InventoryHost[];
}
/**
 * Absent fields keep their value; empty ones are cleared.
 */
export interface InventoryHost {
  name: string;
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * A private key on the replica that takes this call; read once and sealed
   */
  keyPath?: string;
  /**
   * The hub's binary on the host
   */
  evenerPath?: string;
  /**
   * hub.toml on the host; goes with addr
   */
  configPath?: string;
  /**
   * Where a hub that Drover starts listens; goes with configPath
   */
  addr?: string;
  /**
   * Project directories
   */
  roots?: string[];
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
  /**
   * The name of its login key in keys. Empty selects Drover's own key.
   */
  key?: string;
  /**
   * Marks a login whose key an export had to leave out
   */
  uploadedKey?: boolean;
  /**
   * @maxItems 8
   */
  jumps?: InventoryLogin[];
  labels?: {
    [k: string]: string;
  };
  /**
   * Where messages say that it came from
   */
  source?: string;
}
export interface InventoryLogin {
  /**
   * [user@]host[:port], [v6]:port or ssh://…
   */
  address: string;
  /**
   * The login, unless the address has one
   */
  user?: string;
  /**
   * The host key to expect: a SHA256:… fingerprint or a public key line
   */
  hostKey?: string;
  /**
   * The name of its login key in keys. Empty selects Drover's own key.
   */
  key?: string;
  /**
   * Marks a login whose key an export had to leave out
   */
  uploadedKey?: boolean;
}
export interface ImportPlanBody {
  /**
   * @maxItems 10000
   */
  hosts: InventoryHost[];
  keys?: {
    [k: string]: {
      /**
       * Unencrypted. An import needs it for the keys that its plan lists.
       */
      privateKey?: string;
      /**
       * Enough for a plan, and for a key that is stored already
       */
      publicKey?: string;
    };
  };
  /**
   * Keys, or prefixes that end in *, which go if a host's labels lack them. Default: *
   *
   * @maxItems 256
   */
  ownedLabels?: string[];
  /**
   * Also remove the hosts that are not listed
   */
  prune?: boolean;
  /**
   * The labels that a host must all have, or `*` for every host
   */
  pruneSelector?: string;
  /**
   * Names that are never pruned
   *
   * @maxItems 10000
   */
  keep?: string[];
}
export interface ImportPlan {
  /**
   * Stands for exactly these changes
   */
  digest: string;
  changes: HostChange[];
  unchanged: number;
  /**
   * The keys that would be stored
   */
  keys: string[];
  warnings: string[];
}
export interface HostChange {
  host: string;
  /**
   * update moves the generation. label changes only labels, and drops no link.
   */
  action: 'add' | 'update' | 'label' | 'remove';
  fields: {
    field: string;
    from?: string;
    to?: string;
  }[];
  /**
   * It is attached now, and the change ends that
   */
  detaches: boolean;
}
export interface ImportBody {
  /**
   * @maxItems 10000
   */
  hosts: InventoryHost[];
  keys?: {
    [k: string]: {
      /**
       * Unencrypted. An import needs it for the keys that its plan lists.
       */
      privateKey?: string;
      /**
       * Enough for a plan, and for a key that is stored already
       */
      publicKey?: string;
    };
  };
  /**
   * Keys, or prefixes that end in *, which go if a host's labels lack them. Default: *
   *
   * @maxItems 256
   */
  ownedLabels?: string[];
  /**
   * Also remove the hosts that are not listed
   */
  prune?: boolean;
  /**
   * The labels that a host must all have, or `*` for every host
   */
  pruneSelector?: string;
  /**
   * Names that are never pruned
   *
   * @maxItems 10000
   */
  keep?: string[];
  /**
   * From the plan that was agreed to
   */
  digest: string;
}
export interface ImportResult {
  /**
   * Stands for exactly these changes
   */
  digest: string;
  changes: HostChange[];
  unchanged: number;
  /**
   * The keys that would be stored
   */
  keys: string[];
  warnings: string[];
  /**
   * Changes that stand, but whose teardown is not confirmed
   */
  remnants: {
    host: string;
    remnantId: string;
  }[];
}
export interface SshKey {
  /**
   * A line for authorized_keys
   */
  publicKey: string;
}
export interface SshKeyRotation {
  /**
   * The newest key
   */
  publicKey: string;
  /**
   * No host needs an older key, and Drover holds none
   */
  finished: boolean;
  /**
   * Hosts that are being moved, or are about to be
   */
  waiting: number;
  /**
   * Hosts whose last attempt failed. Drover keeps the key that they accept.
   */
  stuck: {
    host: string;
    reason: string;
  }[];
}
/**
 * Without version or rollback, plans the target release.
 */
export interface PlanOptions {
  version?: string;
  /**
   * Return to the release that the last deploy replaced
   */
  rollback?: boolean;
  /**
   * Allow another family, or a protocol Drover cannot relay
   */
  replace?: boolean;
}
export interface DeployBody {
  token: string;
  /**
   * Chosen by the caller. Sending it again returns the first result.
   */
  operationId?: string;
}
export interface OperationView {
  id: string;
  clientOperationId: string;
  host: string;
  generation: number;
  incarnationId: string;
  kind: 'deploy' | 'restart';
  state: 'pending' | 'running' | 'complete' | 'failed' | 'interrupted';
  /**
   * The newest 50 lines
   */
  progress: {
    /**
     * RFC 3339
     */
    ts: string;
    message: string;
  }[];
  result?: {
    ok: boolean;
    message: string;
  };
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  updatedAt: string;
  hostRemoved: boolean;
  compacted?: boolean;
  /**
   * How many lines there have been
   */
  progressTotal: number;
  /**
   * The last checkpoint
   */
  step?: string;
  /**
   * The release being deployed
   */
  version?: string;
  actor: string;
  errorCode?: string;
  rolledBack: boolean;
  cancelRequested: boolean;
}
export interface RestartBody {
  /**
   * Chosen by the caller. Sending it again returns the first result.
   */
  operationId?: string;
  generation?: number;
  incarnationId?: string;
}
export interface OperationList {
  /**
   * Newest first
   */
  operations: OperationView[];
  nextCursor?: string;
}
/**
 * Takes either release or restart.
 */
export interface RolloutSpec {
  release?: string;
  /**
   * Restart the hubs, and install nothing
   */
  restart?: boolean;
  /**
   * The labels that a host must all have, or `*` for every host
   */
  selector?: string;
  /**
   * How many hosts go first. Default: 1
   */
  canary?: number;
  /**
   * How many hosts change at once, as "5" or "10%". Default: 25%
   */
  batch?: string;
  /**
   * How many hosts may fail, canaries excepted. Default: 0
   */
  maxFailures?: number;
  /**
   * How long a canary must stay healthy without restarting. Default: 0
   */
  soakSec?: number;
  /**
   * A turn that must succeed on each canary. Needs the sessions:write scope.
   */
  check?: string;
  /**
   * Default: the hub's own
   */
  checkHarness?: string;
  /**
   * The check's time. Default: 600
   */
  checkTimeoutSec?: number;
  /**
   * Cordon each host and wait for its running turns first
   */
  drain?: boolean;
  /**
   * A host that still has running turns after this long fails, untouched. Default: 1800
   */
  drainTimeoutSec?: number;
  /**
   * Allow another family, or a protocol Drover cannot relay
   */
  replace?: boolean;
}
export interface RolloutPlan {
  /**
   * Starts one rollout, for this token, within 15 minutes
   */
  planId: string;
  kind: 'deploy' | 'restart' | 'rollback';
  release?: string;
  selector: string;
  pace: RolloutPace;
  /**
   * In the order of their batches
   */
  hosts: PlannedHost[];
  warnings: string[];
}
export interface RolloutPace {
  canary: number;
  batchSize: number;
  maxFailures: number;
  soakSec: number;
  check?: string;
  checkHarness?: string;
  checkTimeoutSec: number;
  drain: boolean;
  drainTimeoutSec: number;
  replace: boolean;
}
export interface PlannedHost {
  host: string;
  action: 'change' | 'current' | 'blocked';
  /**
   * 0 for a canary. Absent for a host that is left alone.
   */
  batch?: number;
  platform?: string;
  /**
   * The release or build that it has
   */
  from?: string;
  /**
   * Of the file that it is to have
   */
  digest?: string;
  /**
   * Why it is blocked
   */
  reason?: string;
  warnings: string[];
}
export interface StartRolloutBody {
  planId: string;
}
export interface RolloutView {
  id: string;
  kind: 'deploy' | 'restart' | 'rollback';
  /**
   * stopping: it will end failed or cancelled, once its active hosts have finished
   */
  state: 'running' | 'paused' | 'stopping' | 'complete' | 'failed' | 'cancelled';
  /**
   * Once it has ended: whether it is complete with no host blocked
   */
  ok?: boolean;
  /**
   * Why it is paused, or did not complete
   */
  reason?: string;
  release?: string;
  rollbackOf?: string;
  selector: string;
  pace: RolloutPace;
  /**
   * Hosts, by state
   */
  counts: {
    [k: string]: number;
  };
  actor: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  finishedAt?: string;
  /**
   * In the order of the plan
   */
  hosts: RolloutHostView[];
}
export interface RolloutHostView {
  host: string;
  /**
   * 0 for a canary. Absent for a host that is left alone.
   */
  batch?: number;
  state:
    | 'pending'
    | 'draining'
    | 'waiting'
    | 'updating'
    | 'checking'
    | 'soaking'
    | 'reverting'
    | 'done'
    | 'current'
    | 'blocked'
    | 'skipped'
    | 'failed'
    | 'reverted'
    | 'cancelled';
  message?: string;
  /**
   * The release or build that it had
   */
  from?: string;
  to?: string;
  digest?: string;
  /**
   * Whether a rollback has a file to put back here
   */
  changed: boolean;
  /**
   * The latest
   */
  operationId?: string;
  /**
   * The check's session
   */
  checkRef?: string;
  /**
   * RFC 3339
   */
  since: string;
}
export interface RolloutList {
  /**
   * Newest first
   */
  rollouts: RolloutSummary[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface RolloutSummary {
  id: string;
  kind: 'deploy' | 'restart' | 'rollback';
  /**
   * stopping: it will end failed or cancelled, once its active hosts have finished
   */
  state: 'running' | 'paused' | 'stopping' | 'complete' | 'failed' | 'cancelled';
  /**
   * Once it has ended: whether it is complete with no host blocked
   */
  ok?: boolean;
  /**
   * Why it is paused, or did not complete
   */
  reason?: string;
  release?: string;
  rollbackOf?: string;
  selector: string;
  pace: RolloutPace;
  /**
   * Hosts, by state
   */
  counts: {
    [k: string]: number;
  };
  actor: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  finishedAt?: string;
}
export interface DriftReport {
  /**
   * Those that differ, or could not be looked at
   */
  hosts: HostDrift[];
  /**
   * How many hosts were held against their target
   */
  compared: number;
  /**
   * Hosts that are left out, because a rollout or an operation has them
   */
  changing: string[];
}
export interface HostDrift {
  host: string;
  /**
   * The release that it should run
   */
  target?: string;
  /**
   * Empty if none is known
   */
  differences: Difference[];
  /**
   * RFC 3339
   */
  checkedAt?: string;
  /**
   * Why the last look failed. The differences are then older.
   */
  problem?: string;
}
export interface Difference {
  kind: 'binary' | 'running' | 'credential';
  /**
   * Of a credential
   */
  provider?: string;
  expected: string;
  actual: string;
}
export interface RemnantList {
  remnants: RemnantView[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface RemnantView {
  id: string;
  host: string;
  seam: 'update-host' | 'remove-host';
  uninstall: boolean;
  /**
   * Those whose pushed keys are still on the machine
   */
  providers?: string[];
  /**
   * Where the host pointed before. Such a remnant blocks nothing.
   */
  formerAddress?: string;
  state: 'open' | 'cleared' | 'recovered';
  /**
   * What has not been confirmed
   */
  reason: string;
  /**
   * RFC 3339
   */
  createdAt: string;
  /**
   * RFC 3339
   */
  clearedAt?: string;
  escalationAgeSec?: number;
}
export interface RemnantRetry {
  outcome: 'teardown-complete' | 'already-cleared' | 'committed-with-teardown-failure';
  remnant: RemnantView;
  host: HostView;
}
export interface Attestation {
  /**
   * Who checked
   */
  operator: string;
  /**
   * Exactly "teardown-verified-absent"
   */
  statement: string;
  /**
   * RFC 3339
   */
  observedAt: string;
}
export interface Diagnosis {
  /**
   * False if any check failed
   */
  ok: boolean;
  checks: Check[];
}
export interface Check {
  name: string;
  status: 'ok' | 'warning' | 'failed';
  detail: string;
  fix?: string;
}
export interface ServiceInstalled {
  /**
   * The unit or launchd agent on the host
   */
  file: string;
  warnings: string[];
}
export interface CredentialList {
  credentials: CredentialView[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface CredentialView {
  provider: string;
  /**
   * Changes with the key and says nothing about it
   */
  revision: string;
  /**
   * RFC 3339
   */
  updatedAt: string;
  /**
   * A restore has suspended it, so it is not pushed
   */
  suspended?: boolean;
  /**
   * On storing a key that hosts may not take
   */
  warning?: string;
}
export interface SetCredentialBody {
  value: string;
  /**
   * Take a name that looks like a misspelling
   */
  force?: boolean;
}
export interface KeyReport {
  hosts: HostKeyReport[];
  /**
   * Says so if skips kept a push from doing what was asked
   */
  problem?: string;
}
export interface HostKeyReport {
  host: string;
  results: {
    instance: string;
    action: 'added' | 'updated' | 'skipped' | 'failed' | 'cleared' | 'pending';
    reason?: string;
  }[];
  /**
   * Refs of sessions that may still hold the old key
   */
  liveSessions: string[];
}
export interface RevokeBody {
  /**
   * Default: every host that Drover may have given this key
   *
   * @minItems 1
   * @maxItems 10000
   */
  hosts?: string[];
}
export interface PushBody {
  /**
   * Default: every host that has been attached and not detached
   *
   * @minItems 1
   * @maxItems 10000
   */
  hosts?: string[];
  /**
   * The labels that a host must all have, or `*` for every host
   */
  selector?: string;
  /**
   * Default: every key
   *
   * @minItems 1
   * @maxItems 256
   */
  providers?: string[];
  /**
   * Also send keys that were revoked on these hosts. Needs `hosts`.
   */
  force?: boolean;
}
export interface CredentialStatus {
  statuses: {
    provider: string;
    host: string;
    state: 'current' | 'outdated' | 'missing' | 'skipped' | 'failed' | 'revoking' | 'revoked';
    /**
     * True when a push or a revoke is still needed
     */
    drift: boolean;
    reason?: string;
    /**
     * RFC 3339
     */
    at?: string;
  }[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface ReleaseList {
  releases: ReleaseView[];
  /**
   * Absent on the last page
   */
  nextCursor?: string;
}
export interface ReleaseView {
  version: string;
  platform: string;
  family: string;
  /**
   * SHA-256, in hex
   */
  digest: string;
  size: number;
  isTarget: boolean;
  /**
   * RFC 3339
   */
  createdAt: string;
}
export interface BundledReleaseBody {
  version?: string;
}
export interface ReleaseVersion {
  version: string;
}
