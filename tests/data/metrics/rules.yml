# For `promtool test rules`. Each alert must fire for the workload that earns it, and for no other.
rule_files: [../../../docs/memgov.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'memgov_written_timestamp_seconds{instance="up"}', values: 0+60x150}
      - {series: 'memgov_write_interval_seconds{instance="up"}', values: 15x150}
      - {series: 'memgov_written_timestamp_seconds{instance="hung"}', values: 0x150}
      - {series: 'memgov_write_interval_seconds{instance="hung"}', values: 15x150}
      - {series: 'memgov_written_timestamp_seconds{instance="stopped"}', values: 0+60x100}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="MemgovSilent", alertstate="firing"})
        eval_time: 130m
        exp_samples:
          - {labels: '{instance="hung"}', value: 1}
          - {labels: '{instance="stopped"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'memgov_actions_total{workload="bad",action="oom"}', values: 0x124 1x10}
      - {series: 'memgov_actions_total{workload="good",action="oom"}', values: 0x10 1x130}
      - {series: 'memgov_kills_total{workload="bad"}', values: 0x124 1x10}
      - {series: 'memgov_kills_total{workload="good"}', values: 0x130}
      - {series: 'memgov_actions_total{workload="good",action="kill"}', values: 0x124 1x10}
      - {series: 'memgov_recycling_paused{workload="bad"}', values: 1x130}
      - {series: 'memgov_recycling_paused{workload="good"}', values: 0x130}
      - {series: 'memgov_problems{workload="bad"}', values: 1x130}
      - {series: 'memgov_problems{workload="good"}', values: 0x125 1x5}
      - {series: 'memgov_used_bytes{workload="bad"}', values: 95x130}
      - {series: 'memgov_used_bytes{workload="good"}', values: 50x125 95x5}
      - {series: 'memgov_budget_bytes{workload="bad"}', values: 100x130}
      - {series: 'memgov_budget_bytes{workload="good"}', values: 100x130}
      - {series: 'memgov_stalled_seconds_total{workload="bad"}', values: 0+12x130}
      - {series: 'memgov_stalled_seconds_total{workload="good"}', values: 0+3x130}
      - {series: 'memgov_pressure_threshold_ratio{workload="bad"}', values: 0.1x130}
      - {series: 'memgov_pressure_threshold_ratio{workload="good"}', values: 0.1x130}
      - {series: 'memgov_actions_total{workload="bad",action="recycle"}', values: 0+1x130}
      - {series: 'memgov_actions_total{workload="good",action="recycle"}', values: 0+1x130}
      - {series: 'memgov_workers{workload="bad"}', values: 4x130}
      - {series: 'memgov_workers{workload="good"}', values: 1300x130}
      - {series: 'memgov_leaking_workers{workload="bad"}', values: 2x130}
      - {series: 'memgov_leaking_workers{workload="good"}', values: 0x130}
      - {series: 'memgov_paused{workload="bad"}', values: 1x130}
      - {series: 'memgov_paused{workload="good"}', values: 0x100 1x30}
    promql_expr_test:
      - expr: count by (alertname, workload) (ALERTS{alertstate="firing"})
        eval_time: 130m
        exp_samples:
          - {labels: '{alertname="MemgovKernelKill",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovWorkerKilled",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovRecyclingStuck",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovNearBudget",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovStalling",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovFrequentRecycling",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovLeak",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovLeftPaused",workload="bad"}', value: 1}
          - {labels: '{alertname="MemgovDegraded",workload="bad"}', value: 1}
