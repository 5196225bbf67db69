# Prometheus alert rules. They expect a scrape job named sweepconsole.
groups:
  - name: sweepconsole
    rules:
      - alert: SweepConsoleDown
        expr: up{job="sweepconsole"} == 0 or absent(up{job="sweepconsole"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Sweep Console or its database does not answer

      - alert: SweepStopped
        expr: max by (sweep) (sweeps_sweep_alarming) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sweep }} is not running, or one of its passes keeps failing"

      - alert: SweepBraked
        expr: max by (sweep, pass) (sweeps_pass_state{state="braked"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "The brake has stopped {{ $labels.pass }}"

      - alert: SweepServiceDown
        expr: min by (service) (sweeps_service_up) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} is unavailable"

      - alert: SweepRecordsStranded
        expr: >
          max by (sweep, pass) (sweeps_pass_stranded) > 0
          unless on (sweep, pass) sweeps_pass_state{state=~"paused|observing|braked"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pass }} has {{ $value }} stranded records"

      - alert: SweepExceptionsOpen
        expr: max by (kind) (sweeps_open_exceptions{severity="error"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} exceptions are open"
