# Example alerts for memgov's metrics. Add this file to rule_files in prometheus.yml.
groups:
  - name: memgov
    rules:
      - alert: MemgovSilent
        expr: >-
          time() - memgov_written_timestamp_seconds > 4 * memgov_write_interval_seconds + 60
          or (memgov_written_timestamp_seconds offset 1h unless memgov_written_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "memgov on {{ $labels.instance }} has stopped writing metrics"
          description: "Run 'memgov doctor' there."

      - alert: MemgovKernelKill
        expr: increase(memgov_actions_total{action="oom"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The kernel killed a process of {{ $labels.workload }} for lack of memory"
          description: "Run 'memgov why {{ $labels.workload }}' on {{ $labels.instance }}."

      - alert: MemgovWorkerKilled
        expr: increase(memgov_kills_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.workload }} had to be killed"
          description: "Run 'memgov why {{ $labels.workload }}' on {{ $labels.instance }}."

      - alert: MemgovRecyclingStuck
        expr: memgov_recycling_paused == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Recycled workers of {{ $labels.workload }} are not being replaced"
          description: "Mend the service on {{ $labels.instance }}, then run 'memgov resume {{ $labels.workload }}'."

      - alert: MemgovDegraded
        expr: memgov_problems > 0 or memgov_daemon_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A policy on {{ $labels.instance }} cannot have its effect"
          description: "'memgov doctor' there gives the fix."

      - alert: MemgovNearBudget
        expr: memgov_used_bytes / memgov_budget_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} stays above 90% of its budget"
          description: "Its remedies are not enough. Run 'memgov status {{ $labels.workload }}' on {{ $labels.instance }}."

      - alert: MemgovStalling
        expr: rate(memgov_stalled_seconds_total[5m]) > memgov_pressure_threshold_ratio
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} stalls on memory {{ $value | humanizePercentage }} of the time"
          description: "Raise its budget on {{ $labels.instance }}, or run fewer workers."

      - alert: MemgovFrequentRecycling
        expr: increase(memgov_actions_total{action="recycle"}[1h]) > ignoring (action) 4 * (memgov_workers > 0)
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.workload }} live for less than 15 minutes"
          description: "The leak is fast, or workers.high is too low. Run 'memgov why {{ $labels.workload }}' on {{ $labels.instance }}."

      - alert: MemgovLeak
        expr: memgov_leaking_workers > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Workers of {{ $labels.workload }} leak"
          description: "'memgov why {{ $labels.workload }}' on {{ $labels.instance }} says how fast, and what grows."

      - alert: MemgovLeftPaused
        expr: memgov_paused == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} has been paused for two hours"
          description: "Run 'memgov resume {{ $labels.workload }}' on {{ $labels.instance }}."
