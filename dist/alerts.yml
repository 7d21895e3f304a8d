# SPDX-License-Identifier: MIT
# Example rules for Prometheus, on the series that splitstack-metrics.timer writes.
groups:
  - name: splitstack
    rules:
      - alert: SplitstackResetConnections
        expr: increase(splitstack_resets_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: A recall aborted a connection in {{ $labels.name }} on {{ $labels.instance }}
          remedy: Trace splitstack:splitstack_reset; a program has corrupted its rings.

      - alert: SplitstackDropsDatagrams
        expr: rate(splitstack_drops_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A UDP reader falls behind in {{ $labels.name }} on {{ $labels.instance }}
          remedy: Find it with splitstack ls --everywhere, and give it a larger --ring.

      - alert: SplitstackAtItsLimits
        expr: rate(splitstack_refused_total{reason=~"limit|memory"}[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Sessions are refused in {{ $labels.name }} on {{ $labels.instance }}
          remedy: Raise the limits in /sys/module/splitstack/parameters, or the cgroup's memory.

      # Under ten packets for each migration, moving a session costs more than it saves.
      - alert: SplitstackMigratesInVain
        expr: |
          rate(splitstack_migrations_total[5m]) > 10
          and 10 * rate(splitstack_migrations_total[5m])
            > rate(splitstack_tx_packets_total[5m]) + rate(splitstack_rx_packets_total[5m])
          unless rate(splitstack_shortcuts_total[5m]) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Sessions carry little in {{ $labels.name }} on {{ $labels.instance }}
          remedy: Measure the service with splitstack compare, and leave it out if it loses.

      - alert: SplitstackDisabled
        expr: splitstack_enabled == 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: splitstack is disabled on {{ $labels.instance }}
          remedy: Run splitstack enable.

      # After a boot without the module there is no file, and the unit fails.
      - alert: SplitstackCountersMissing
        expr: |
          time() - node_textfile_mtime_seconds{file=~"(.*/)?splitstack.prom"} > 300
          or node_systemd_unit_state{name="splitstack-metrics.service", state="failed"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: splitstack's counters are not being written on {{ $labels.instance }}
          remedy: See systemctl status splitstack-metrics; a new kernel may lack the module.
