# Prometheus rules. Each has an entry in the manual's alerts page.
groups:
  - name: trueup-operator
    rules:
      - alert: TrueupNoLeader
        expr: absent(trueup_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No trueup replica is acting."
          runbook_url: docs/guides/alerts.md#trueupnoleader
      - alert: TrueupShardUnheld
        expr: sum(max by (instance) (trueup_shards_held)) < (min(trueup_shards) > 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A shard has no replica, so its namespaces and zones are not reconciled."
          runbook_url: docs/guides/alerts.md#trueupshardunheld
      - alert: TrueupHoldWaiting
        expr: max(trueup_holds_waiting) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A plan waits for approval."
          runbook_url: docs/guides/alerts.md#trueupholdwaiting
  - name: trueup-silent-denial
    rules:
      - alert: TrueupControllerFatal
        expr: max by (controller) (trueup_controller_state{state="fatal"}) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.controller }} controller can make no progress."
          runbook_url: docs/guides/alerts.md#trueupcontrollerfatal
      - alert: TrueupDnsWritesDenied
        expr: max(trueup_dns_zones_denying_all_writes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Route 53 denies every write in a zone."
          runbook_url: docs/guides/alerts.md#trueupdnswritesdenied
      - alert: TrueupDnsStale
        # The timestamp is 0 while a zone has never been read, and also where the dns controller is off.
        expr: >-
          time() - trueup_dns_last_sync_timestamp_seconds > 1800
          and on (instance) trueup_leader == 1
          and on (instance) trueup_controller_state{controller="dns"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A zone has not been in step for 30 minutes."
          runbook_url: docs/guides/alerts.md#trueupdnsstale
      - alert: TrueupDnsNamesFailing
        expr: max(trueup_dns_failing_names) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DNS names cannot be published."
          runbook_url: docs/guides/alerts.md#trueupdnsnamesfailing
  - name: trueup-revoked-namespace
    rules:
      - alert: TrueupNamespaceSuspended
        expr: max by (name) (trueup_scope_unhealthy{scope="namespace", state="suspended"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "trueup may not watch the namespace {{ $labels.name }}."
          runbook_url: docs/guides/alerts.md#trueupnamespacesuspended
  - name: trueup-recreate-loop
    rules:
      - alert: TrueupWriteLoop
        expr: >-
          sum by (controller, reason) (trueup_stalled_objects{reason=~"NotConverging|Contested"}) > 0
          or label_replace(sum by (reason) (trueup_dns_looping_names), "controller", "dns", "", "") > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The loop breaker stopped writes by {{ $labels.controller }}: {{ $labels.reason }}."
          runbook_url: docs/guides/alerts.md#trueupwriteloop
  - name: trueup-accidental-delete
    rules:
      - alert: TrueupMassDeletionHeld
        expr: sum(trueup_stalled_objects{reason="MassDeletion"}) > 0 or max(trueup_dns_held_deletions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The brake holds a burst of deletions."
          runbook_url: docs/guides/alerts.md#trueupmassdeletionheld
      - alert: TrueupResourceLost
        expr: sum by (controller) (trueup_stalled_objects{reason="Lost"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A {{ $labels.controller }} that held data has vanished from AWS."
          runbook_url: docs/guides/alerts.md#trueupresourcelost
  - name: trueup-time-bomb
    rules:
      - alert: TrueupCoreDnsRestartUnsafe
        expr: max(trueup_coredns_restart_safe) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster DNS would not survive a restart of CoreDNS."
          runbook_url: docs/guides/alerts.md#trueupcorednsrestartunsafe
      - alert: TrueupCoreDnsRestartUnknown
        expr: max(trueup_coredns_restart_unknown) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "trueup cannot tell whether CoreDNS would restart."
          runbook_url: docs/guides/alerts.md#trueupcorednsrestartunknown
      - alert: TrueupAddonDegraded
        expr: max by (addon) (trueup_addon_degraded) == 1 or max by (cluster, addon) (trueup_managed_addon_degraded) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The EKS add-on {{ $labels.addon }}{{ with $labels.cluster }} of {{ . }}{{ end }} is DEGRADED."
          runbook_url: docs/guides/alerts.md#trueupaddondegraded
      - alert: TrueupCoreDnsReloadFailed
        expr: sum(increase(trueup_coredns_failed_reloads_total[15m])) > 0
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: "A running CoreDNS pod refused a new Corefile."
          runbook_url: docs/guides/alerts.md#trueupcorednsreloadfailed
      - alert: TrueupCoreDnsPanics
        expr: sum(increase(trueup_coredns_panics_total[15m])) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: "CoreDNS has panicked."
          runbook_url: docs/guides/alerts.md#trueupcorednspanics
      - alert: TrueupCoreDnsRestarting
        expr: sum(increase(trueup_coredns_restarts_total[15m])) > 1
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: "CoreDNS containers are restarting."
          runbook_url: docs/guides/alerts.md#trueupcorednsrestarting
      - alert: TrueupCoreDnsUnready
        expr: max(trueup_coredns_unready_replicas) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} CoreDNS pods are not ready."
          runbook_url: docs/guides/alerts.md#trueupcorednsunready
  - name: trueup-preflight
    rules:
      - alert: TrueupWorkloadUnsafe
        expr: max by (workload_namespace, kind, name) (trueup_preflight_unsafe) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pods of the {{ $labels.kind }} {{ $labels.workload_namespace }}/{{ $labels.name }} are not safe to replace."
          runbook_url: docs/guides/alerts.md#trueupworkloadunsafe
      - alert: TrueupEvictionsHeld
        expr: max(trueup_preflight_held_pods{mode="deny"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The eviction gate lists {{ $value }} pods, so their nodes cannot be drained."
          runbook_url: docs/guides/alerts.md#trueupevictionsheld
