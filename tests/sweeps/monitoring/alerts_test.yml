rule_files: [../../../deploy/alerts.yml]
tests:
  - name: A healthy installation, with a pause, a short outage and a notice, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="sweepconsole"}', values: 1x90}
      - {series: 'sweeps_sweep_alarming{sweep="checkout"}', values: 1x2 0x88}
      - {series: 'sweeps_service_up{service="Accounting"}', values: 0x8 1x82}
      - {series: 'sweeps_pass_state{sweep="checkout",pass="a",state="paused"}', values: 1x90}
      - {series: 'sweeps_pass_stranded{sweep="checkout",pass="a"}', values: 9x90}
      - {series: 'sweeps_open_exceptions{kind="window_expired",severity="info"}', values: 5x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 90m, exp_samples: []}

  - name: Each fault raises its alert once, however many hosts are scraped
    interval: 1m
    input_series:
      - {series: 'up{job="sweepconsole",instance="c"}', values: 0x70}
      - {series: 'sweeps_sweep_alarming{sweep="checkout",instance="a"}', values: 1x70}
      - {series: 'sweeps_sweep_alarming{sweep="checkout",instance="b"}', values: 1x70}
      - {series: 'sweeps_service_up{service="Accounting"}', values: 0x70}
      - {series: 'sweeps_pass_state{sweep="checkout",pass="void",state="braked"}', values: 1x70}
      - {series: 'sweeps_pass_stranded{sweep="checkout",pass="void"}', values: 900x70}
      - {series: 'sweeps_pass_stranded{sweep="checkout",pass="carts"}', values: 3x70}
      - {series: 'sweeps_open_exceptions{kind="refund_due",severity="error"}', values: 2x70}
    alert_rule_test:
      - alertname: SweepConsoleDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: sweepconsole, instance: c}
            exp_annotations: {summary: Sweep Console or its database does not answer}
      - alertname: SweepStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, sweep: checkout}
            exp_annotations: {summary: "checkout is not running, or one of its passes keeps failing"}
      - alertname: SweepBraked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, sweep: checkout, pass: void}
            exp_annotations: {summary: The brake has stopped void}
      - alertname: SweepServiceDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, service: Accounting}
            exp_annotations: {summary: Accounting is unavailable}
      - alertname: SweepRecordsStranded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, sweep: checkout, pass: carts}
            exp_annotations: {summary: carts has 3 stranded records}
      - alertname: SweepExceptionsOpen
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, kind: refund_due}
            exp_annotations: {summary: 2 refund_due exceptions are open}
