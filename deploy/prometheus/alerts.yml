# Every replica reports the whole fleet's figures, so those rules take the maximum for each job.
groups:
  - name: drover
    rules:
      - alert: DroverDown
        expr: absent(up{job="drover"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica answers
          description: >-
            Clients cannot connect and operations wait, though turns go on on their hosts. Read the
            last lines of a replica's log: one that refuses to start says why. If replicas are
            running, Prometheus's targets page shows why it cannot scrape them; a 401 means that its
            token is not DROVER_METRICS_TOKEN.

      - alert: DroverReplicaDown
        expr: up{job="drover"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} does not answer'
          description: >-
            Other replicas take over its operations and watchers when its lease lapses. Read its log
            and start it again. `drover doctor` lists the replicas that are running. If it was
            retired, take it out of Prometheus's targets.

      - alert: DroverPostgresUnreachable
        expr: drover_store_up{store="postgres"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} cannot reach Postgres'
          description: >-
            The replica admits no client, and stops relaying after DROVER_SILENCE_MS. Check that
            Postgres runs, has disk space and has connections to spare, and check the network
            between them. Drover recovers by itself. If the database is lost, restore a backup.

      - alert: DroverRedisUnreachable
        expr: drover_store_up{store="redis"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot reach Redis'
          description: >-
            Sessions work, but no attach, plan, deploy or key push starts. Start Redis, or check
            REDIS_URL and the network. An empty Redis will do, because Drover queues the work again
            from Postgres.

      - alert: DroverNoWorker
        expr: max by (job) (drover_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica runs jobs or watchers
          description: >-
            Only replicas with the role "relay" are left, so hosts show as offline and no operation
            moves. Start one with `drover serve --role worker`, or with the default role.

      - alert: DroverQueueStalled
        expr: max by (job, queue) (drover_queue_age_seconds{queue!="webhooks"}) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: No worker is taking {{ $labels.queue }}
          description: >-
            Run `drover doctor`, which checks Redis, its eviction policy and the workers. A worker
            runs 64 jobs and 64 operations at once, so if they are all busy, add a replica. During
            an upgrade, a new kind of job waits for a worker of the new release.

      - alert: DroverWebhooksBehind
        expr: max by (job) (drover_queue_age_seconds{queue="webhooks"}) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Webhook deliveries are more than 10 minutes late
          description: >-
            Usually a receiver is slow or down, and its deliveries are piling up. Find it with
            `drover webhook list`, and read the attempts in its deliveries. Repair the receiver, or
            pause or remove the webhook.

      - alert: DroverHostsOffline
        expr: max by (job) (drover_hosts{state="offline"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Attached hosts that are offline: {{ $value }}'
          description: >-
            Drover keeps dialling them. `drover host list` shows which they are, and
            `drover host doctor NAME` finds the step that fails. For a machine that is meant to be
            off, run `drover host detach NAME`.

      - alert: DroverHostsBlocked
        expr: max by (job) (drover_hosts{state="blocked"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'Hosts that Drover has stopped dialling: {{ $value }}'
          description: >-
            A host refused the login key, or showed another host key. `drover host status NAME` says
            which. Put the login key back in authorized_keys, or verify the new host key on the
            machine before you pin it. Then run `drover host attach NAME`.

      - alert: DroverOperationsFailing
        expr: max by (job, outcome) (increase(drover_operations_total{outcome!="complete"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A deploy or restart ended as {{ $labels.outcome }}
          description: >-
            Find it with `drover operation list`, and read its progress with `drover operation show ID`. After
            "rolled_back" the previous release is serving, so repair the new one before you deploy
            it elsewhere. After "interrupted" the outcome is unknown, and `drover host plan NAME`
            shows what the host runs.

      - alert: DroverRemnantOpen
        expr: max by (job) (drover_open_remnants) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Teardowns that are not confirmed: {{ $value }}'
          description: >-
            An update or removal is not known to have ended, and its host's name is barred until it
            has. `drover remnant list` gives the reason. Remove the cause and run
            `drover remnant retry ID`, or make sure by hand and run `drover remnant recover ID`.

      - alert: DroverRelaySlow
        expr: >-
          histogram_quantile(0.95, sum by (job, instance, le)
          (rate(drover_relay_duration_seconds_bucket{lane=~"reads|mutations"}[5m]))) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Session calls through {{ $labels.instance }} are slow
          description: >-
            One call in twenty takes more than 2.5 s. If this replica's event loop lags too, it is
            the cause. Otherwise it is a host or the network to it: check the load on the busy
            hosts, and their hubs with `drover host logs NAME`.

      - alert: DroverEventLoopLag
        expr: nodejs_eventloop_lag_p99_seconds{job="drover"} > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} is overloaded'
          description: >-
            Every client of this replica is waiting, and a long stall costs it its leases. A replica
            uses one core, so check that it has one to itself and is not throttled or swapping. If
            drover_frames_total or drover_clients has grown, add a replica.
