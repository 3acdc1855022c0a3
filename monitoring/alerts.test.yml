# Run with `promtool test rules`. Each test expects an exact list, so the other pools are quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: saturated
    interval: 1m
    input_series:
      - { series: 'executor_pool_max_threads{instance="a",name="full"}', values: 8x30 }
      - { series: 'executor_active_threads{instance="a",name="full"}', values: 0x4 8x14 0x10 }
      - { series: 'executor_queued_tasks{instance="a",name="full"}', values: 0x4 50x14 0x10 }
      - { series: 'executor_pool_max_threads{instance="a",name="no-queue"}', values: 8x30 }
      - { series: 'executor_active_threads{instance="a",name="no-queue"}', values: 8x30 }
      - { series: 'executor_queued_tasks{instance="a",name="no-queue"}', values: 0x30 }
      - { series: 'executor_pool_max_threads{instance="a",name="can-grow"}', values: 8x30 }
      - { series: 'executor_active_threads{instance="a",name="can-grow"}', values: 7x30 }
      - { series: 'executor_queued_tasks{instance="a",name="can-grow"}', values: 50x30 }
      - { series: 'executor_pool_max_threads{instance="a",name="spike"}', values: 8x30 }
      - { series: 'executor_active_threads{instance="a",name="spike"}', values: 8x30 }
      - { series: 'executor_queued_tasks{instance="a",name="spike"}', values: 0x9 50x2 0x17 }
    alert_rule_test:
      - { alertname: MillpondSaturated, eval_time: 12m, exp_alerts: [] }
      - alertname: MillpondSaturated
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, name: full }
            exp_annotations:
              summary: Pool full on a is saturated
              description: All max_size workers are busy and tasks wait. Raise max_size or lower the load.
      - { alertname: MillpondSaturated, eval_time: 22m, exp_alerts: [] }

  - name: rejecting
    interval: 1m
    input_series:
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="full"}
        values: 0+10x10 100x10
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="shut_down"}
        values: 0+10x20
      - series: executor_rejected_tasks_total{instance="a",name="burst",reason="full"}
        values: 0x2 500x17
      - series: executor_rejected_tasks_total{instance="a",name="restarted",reason="full"}
        values: 500x4 0x15
      - { series: 'executor_refused_tasks_total{instance="a",name="io"}', values: 0+10x10 100x10 }
      - { series: 'executor_refused_tasks_total{instance="a",name="burst"}', values: 0x2 500x17 }
      - { series: 'executor_refused_tasks_total{instance="a",name="restarted"}', values: 500x4 0x15 }
      # All of these ran, as under "caller-runs", or "block" with follow-ups.
      - series: executor_rejected_tasks_total{instance="a",name="paced",reason="full"}
        values: 0+1000x20
      - { series: 'executor_refused_tasks_total{instance="a",name="paced"}', values: 0x20 }
      - { series: 'executor_discarded_tasks_total{instance="a",name="paced"}', values: 0x20 }
    alert_rule_test:
      - { alertname: MillpondRejecting, eval_time: 4m, exp_alerts: [] }
      - alertname: MillpondRejecting
        eval_time: 8m
        exp_alerts: &full
          - exp_labels: { severity: critical, instance: a, name: io, reason: full }
            exp_annotations:
              summary: Pool io on a is rejecting tasks
              description: Tasks keep being rejected, with the reason full.
      - { alertname: MillpondRejecting, eval_time: 14m, exp_alerts: [] }

  - name: a few refusals beside many tasks that their caller ran
    interval: 1m
    input_series:
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="full"}
        values: 0+1001x10
      - { series: 'executor_caller_ran_tasks_total{instance="a",name="io"}', values: 0+1000x10 }
      - { series: 'executor_refused_tasks_total{instance="a",name="io"}', values: 0+1x10 }
    alert_rule_test:
      - { alertname: MillpondRejecting, eval_time: 8m, exp_alerts: *full }

  - name: discarding
    interval: 1m
    input_series:
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="full"}
        values: 0+10x10
      - { series: 'executor_refused_tasks_total{instance="a",name="io"}', values: 0x10 }
      - { series: 'executor_discarded_tasks_total{instance="a",name="io"}', values: 0+10x10 }
    alert_rule_test:
      - { alertname: MillpondRejecting, eval_time: 8m, exp_alerts: *full }

  - name: submitters that give up waiting for room
    interval: 1m
    input_series:
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="timed_out"}
        values: 0+10x10
      - series: executor_rejected_tasks_total{instance="a",name="io",reason="full"}
        values: 0+100x10
      - { series: 'executor_caller_ran_tasks_total{instance="a",name="io"}', values: 0+100x10 }
    alert_rule_test:
      - alertname: MillpondRejecting
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, name: io, reason: timed_out }
            exp_annotations:
              summary: Pool io on a is rejecting tasks
              description: Tasks keep being rejected, with the reason timed_out.

  - name: a task that hangs
    interval: 1m
    input_series:
      - { series: 'executor_oldest_running_seconds{instance="a",name="io"}', values: 0 30 90 150 0 }
      - { series: 'executor_oldest_running_seconds{instance="a",name="steady"}', values: 59x4 }
    alert_rule_test:
      - { alertname: MillpondSlowTask, eval_time: 1m, exp_alerts: [] }
      - alertname: MillpondSlowTask
        eval_time: 2m
        exp_alerts: &slow
          - exp_labels: { severity: warning, instance: a, name: io }
            exp_annotations:
              summary: Pool io on a has a slow task
              description: A task has run for too long, and may be stuck.
      - { alertname: MillpondSlowTask, eval_time: 4m, exp_alerts: [] }

  - name: a task that outlasts slow_task
    interval: 1m
    input_series:
      - { series: 'executor_slow_tasks_total{instance="a",name="io"}', values: 0x2 1x10 }
      - { series: 'executor_slow_tasks_total{instance="a",name="long-ago"}', values: 7x13 }
      # Both signs at once make one alert.
      - { series: 'executor_oldest_running_seconds{instance="a",name="io"}', values: 0x3 90 0x8 }
    alert_rule_test:
      - { alertname: MillpondSlowTask, eval_time: 2m, exp_alerts: [] }
      - { alertname: MillpondSlowTask, eval_time: 3m, exp_alerts: *slow }
      - { alertname: MillpondSlowTask, eval_time: 4m, exp_alerts: *slow }
      - { alertname: MillpondSlowTask, eval_time: 10m, exp_alerts: [] }

  - name: a task that is still hung long after it was counted as slow
    interval: 1m
    input_series:
      - { series: 'executor_slow_task_seconds{instance="a",name="io"}', values: 5x32 }
      - { series: 'executor_slow_tasks_total{instance="a",name="io"}', values: 0 1x31 }
      - { series: 'executor_oldest_running_seconds{instance="a",name="io"}', values: 0+60x30 0 0 }
      - { series: 'executor_slow_task_seconds{instance="a",name="long-jobs"}', values: 3600x32 }
      - { series: 'executor_oldest_running_seconds{instance="a",name="long-jobs"}', values: 0+60x32 }
    alert_rule_test:
      - { alertname: MillpondSlowTask, eval_time: 7m, exp_alerts: *slow }
      - { alertname: MillpondSlowTask, eval_time: 30m, exp_alerts: *slow }
      - { alertname: MillpondSlowTask, eval_time: 31m, exp_alerts: [] }

  - name: expiring
    interval: 1m
    input_series:
      - { series: 'executor_accepted_tasks_total{instance="a",name="half"}', values: 0+1000x20 }
      - { series: 'executor_expired_tasks_total{instance="a",name="half"}', values: 0+500x10 5000x10 }
      - { series: 'executor_accepted_tasks_total{instance="a",name="rare"}', values: 0+1000x20 }
      - { series: 'executor_expired_tasks_total{instance="a",name="rare"}', values: 0+5x20 }
      - { series: 'executor_accepted_tasks_total{instance="a",name="idle"}', values: 9x20 }
      - { series: 'executor_expired_tasks_total{instance="a",name="idle"}', values: 9x20 }
    alert_rule_test:
      - { alertname: MillpondExpiring, eval_time: 2m, exp_alerts: [] }
      - alertname: MillpondExpiring
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, name: half }
            exp_annotations:
              summary: Pool half on a is expiring tasks
              description: Over 1% of tasks wait too long and never run. Raise core_size or lower the load.
      - { alertname: MillpondExpiring, eval_time: 17m, exp_alerts: [] }

  - name: panicking
    interval: 1m
    input_series:
      - { series: 'executor_completed_tasks_total{instance="a",name="all"}', values: 0+1000x20 }
      - { series: 'executor_panicked_tasks_total{instance="a",name="all"}', values: 0+1000x10 10000x10 }
      - { series: 'executor_completed_tasks_total{instance="a",name="quiet"}', values: 0 0 1x18 }
      - { series: 'executor_panicked_tasks_total{instance="a",name="quiet"}', values: 0 0 1x18 }
      - { series: 'executor_completed_tasks_total{instance="a",name="once"}', values: 0+1000x20 }
      - { series: 'executor_panicked_tasks_total{instance="a",name="once"}', values: 0 0 1x18 }
    alert_rule_test:
      - { alertname: MillpondPanicking, eval_time: 2m, exp_alerts: [] }
      - alertname: MillpondPanicking
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, name: all }
            exp_annotations:
              summary: Pool all on a has tasks that panic
              description: Over 1% of tasks panic. The log has their messages.
          - exp_labels: { severity: critical, instance: a, name: quiet }
            exp_annotations:
              summary: Pool quiet on a has tasks that panic
              description: Over 1% of tasks panic. The log has their messages.
      - { alertname: MillpondPanicking, eval_time: 17m, exp_alerts: [] }

  - name: missed ticks
    interval: 1m
    input_series:
      - { series: 'executor_missed_ticks_total{instance="a",name="late"}', values: 0+5x30 150x20 }
      - { series: 'executor_missed_ticks_total{instance="a",name="once"}', values: 0x9 30x40 }
      - { series: 'executor_missed_ticks_total{instance="a",name="hiccup"}', values: 0x9 1 2 3x38 }
    alert_rule_test:
      - { alertname: MillpondMissingTicks, eval_time: 19m, exp_alerts: [] }
      - alertname: MillpondMissingTicks
        eval_time: 22m
        exp_alerts: &late
          - exp_labels: { severity: warning, instance: a, name: late }
            exp_annotations:
              summary: Pool late on a is missing periodic ticks
              description: A periodic task keeps running longer than its period, or waiting that long for a worker.
      - { alertname: MillpondMissingTicks, eval_time: 30m, exp_alerts: *late }
      - { alertname: MillpondMissingTicks, eval_time: 46m, exp_alerts: [] }

  - name: a job for every minute that takes four, and then twelve
    interval: 1m
    input_series:
      - series: executor_missed_ticks_total{instance="a",name="late"}
        values: 0x3 3x3 6x3 9x3 12x3 15x3 18x11 29x11 40x11
    alert_rule_test:
      - { alertname: MillpondMissingTicks, eval_time: 25m, exp_alerts: *late }
      - { alertname: MillpondMissingTicks, eval_time: 47m, exp_alerts: *late }

  - name: a refused reload
    interval: 1m
    input_series:
      - { series: 'executor_reload_refused{instance="a",name="broken"}', values: 0 1x29 0 }
      - { series: 'executor_reload_refused{instance="a",name="typo"}', values: 0 1 1 0x28 }
    alert_rule_test:
      - { alertname: MillpondReloadRefused, eval_time: 2m, exp_alerts: [] }
      - alertname: MillpondReloadRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, name: broken }
            exp_annotations:
              summary: Pool broken on a refused its settings file
              description: The file as it stands is not applied. Run millpond check on it.
      - alertname: MillpondReloadRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, name: broken }
            exp_annotations:
              summary: Pool broken on a refused its settings file
              description: The file as it stands is not applied. Run millpond check on it.
      - { alertname: MillpondReloadRefused, eval_time: 31m, exp_alerts: [] }
