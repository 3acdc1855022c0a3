groups:
  - name: millpond
    rules:
      # Every worker allowed is busy and tasks wait. Under "block" nothing is rejected, so this may
      # be the only sign of overload. A share of the time, so that one quiet scrape does not reset it.
      - alert: MillpondSaturated
        expr: |
          avg_over_time((
            (executor_active_threads >= bool executor_pool_max_threads)
            * (executor_queued_tasks > bool 0)
          )[5m:15s]) > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} is saturated
          description: All max_size workers are busy and tasks wait. Raise max_size or lower the load.

      # Refusals after shutdown are part of every restart. The window is shorter than `for`, so
      # that one burst does not fire. "full" also counts tasks that ran after all, on their submitter
      # or past the queue's bound, so it needs a task that was refused or discarded.
      - alert: MillpondRejecting
        expr: |
          rate(executor_rejected_tasks_total{reason!~"shut_down|full"}[2m]) > 0
          or (
            rate(executor_rejected_tasks_total{reason="full"}[2m]) > 0
            and ignoring (reason)
            (rate(executor_refused_tasks_total[2m]) > 0 or rate(executor_discarded_tasks_total[2m]) > 0)
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} is rejecting tasks
          description: Tasks keep being rejected, with the reason {{ $labels.reason }}.

      # The age keeps this firing for as long as a task hangs. Its limit is slow_task, or else a
      # minute. The counter catches a slow task that ended between two scrapes.
      - alert: MillpondSlowTask
        expr: |
          executor_oldest_running_seconds > executor_slow_task_seconds
          or (executor_oldest_running_seconds > 60 unless executor_slow_task_seconds)
          or increase(executor_slow_tasks_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} has a slow task
          description: A task has run for too long, and may be stuck.

      # A pool that drops late tasks may never fill its queue, and so never grow or reject.
      - alert: MillpondExpiring
        expr: rate(executor_expired_tasks_total[5m]) > 0.01 * rate(executor_accepted_tasks_total[5m])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} is expiring tasks
          description: Over 1% of tasks wait too long and never run. Raise core_size or lower the load.

      # A share, so that a quiet pool whose every task panics fires too.
      - alert: MillpondPanicking
        expr: rate(executor_panicked_tasks_total[5m]) > 0.01 * rate(executor_completed_tasks_total[5m])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} has tasks that panic
          description: Over 1% of tasks panic. The log has their messages.

      # The counter rises only when a late run ends, so the window must span a slow run. It is shorter
      # than `for`, so that one late run does not fire. While ticks wait for a worker, MillpondSlowTask
      # fires only if a task holds it. Maps, loops and forks may rightly run for long, and raise nothing.
      - alert: MillpondMissingTicks
        expr: increase(executor_missed_ticks_total[15m]) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} is missing periodic ticks
          description: A periodic task keeps running longer than its period, or waiting that long for a worker.

      # The pool runs on with its old settings, but a restart would fail to load the file.
      - alert: MillpondReloadRefused
        expr: executor_reload_refused > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.name }} on {{ $labels.instance }} refused its settings file
          description: The file as it stands is not applied. Run millpond check on it.
