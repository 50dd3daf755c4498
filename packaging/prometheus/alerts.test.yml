# promtool test rules packaging/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: two workers that report the same fleet raise each alert once, with its true count
    interval: 1m
    input_series:
      - {series: 'desktopsync_healthy{job="desktopsync",instance="a"}', values: 1x60}
      - {series: 'desktopsync_healthy{job="desktopsync",instance="b"}', values: 1x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="a",cause="error"}', values: 2x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="b",cause="error"}', values: 2x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="a",cause="failures"}', values: 3x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="b",cause="failures"}', values: 3x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="a",cause="lag"}', values: 4x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="b",cause="lag"}', values: 4x60}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="a",cause="login"}', values: 1x60}
      - {series: 'desktopsync_conflicts_waiting{job="desktopsync",instance="a"}', values: 5x60}
      - {series: 'desktopsync_conflicts_waiting{job="desktopsync",instance="b"}', values: 5x60}
      - {series: 'desktopsync_changes_to_review{job="desktopsync",instance="a"}', values: 2x60}
      - {series: 'desktopsync_project_quota_used_ratio{job="desktopsync",instance="a",project="p",service="gmail"}', values: 0.5x9 0.9x50}
      - {series: 'desktopsync_project_quota_used_ratio{job="desktopsync",instance="b",project="p",service="gmail"}', values: 0.5x9 0.9x50}
      - {series: 'desktopsync_quota_used_ratio{job="desktopsync",instance="a",service="gmail",unit="bytes"}', values: 0.5x9 0.86x50}
      - {series: 'desktopsync_quota_used_ratio{job="desktopsync",instance="b",service="gmail",unit="bytes"}', values: 0.5x9 0.86x50}
      - {series: 'desktopsync_webhook_ok{job="desktopsync",instance="a"}', values: 1x60}
      - {series: 'desktopsync_webhook_ok{job="desktopsync",instance="b"}', values: 0x60}
      - {series: 'desktopsync_config_ok{job="desktopsync",instance="a"}', values: 0x60}
      - {series: 'desktopsync_config_ok{job="desktopsync",instance="b"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: DesktopSyncProjectBudget}
      - {eval_time: 9m, alertname: DesktopSyncAccountBudget}
      - eval_time: 20m
        alertname: DesktopSyncPermanentError
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: critical}
            exp_annotations: {summary: "Errors that only a person can mend: 2."}
      - eval_time: 20m
        alertname: DesktopSyncKeepsFailing
        exp_alerts:
          - exp_labels: &warning {job: desktopsync, severity: warning}
            exp_annotations: {summary: "Accounts whose syncs fail again and again: 3."}
      - eval_time: 20m
        alertname: DesktopSyncCheckpointOld
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "Accounts with no recent checkpoint: 4."}
      - eval_time: 20m
        alertname: DesktopSyncConflictWaiting
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "Conflicts that wait for an answer: 5."}
      - eval_time: 20m
        alertname: DesktopSyncLoginEnding
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "Logins that end within a day: 1."}
      - eval_time: 20m
        alertname: DesktopSyncLossToReview
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "Large losses that need review: 2."}
      - eval_time: 20m
        alertname: DesktopSyncProjectBudget
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: warning, project: p, service: gmail}
            exp_annotations: {summary: The project has used 90% of its daily budget.}
      - eval_time: 20m
        alertname: DesktopSyncAccountBudget
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: info, service: gmail, unit: bytes}
            exp_annotations: {summary: An account has used 86% of its daily budget.}
      - eval_time: 20m
        alertname: DesktopSyncWebhookFailing
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Alerts do not reach the webhook. The log says why.}
      - eval_time: 20m
        alertname: DesktopSyncConfigBroken
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: config.yaml cannot be followed. The last good settings stay in force.

  - name: a worker that is cut off is reported, and its stale figures are not
    interval: 1m
    input_series:
      - {series: 'desktopsync_healthy{job="desktopsync",instance="a"}', values: 1x20}
      - {series: 'desktopsync_healthy{job="desktopsync",instance="b"}', values: 0x20}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="a",cause="lag"}', values: 0x20}
      - {series: 'desktopsync_alerts{job="desktopsync",instance="b",cause="lag"}', values: 200x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: DesktopSyncCheckpointOld}
      - eval_time: 10m
        alertname: DesktopSyncUnhealthy
        exp_alerts:
          - exp_labels: {job: desktopsync, instance: b, severity: critical}
            exp_annotations: {summary: The health check fails. /healthz says why.}

  - name: one worker that is down is a warning, and all of them one critical alert
    interval: 1m
    input_series:
      - {series: 'up{job="desktopsync",instance="a"}', values: 1x19 0x20}
      - {series: 'up{job="desktopsync",instance="b"}', values: 0x40}
      - {series: 'up{job="node",instance="c"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: DesktopSyncDown}
      - eval_time: 10m
        alertname: DesktopSyncWorkerDown
        exp_alerts:
          - exp_labels: {job: desktopsync, instance: b, severity: warning}
            exp_annotations: {summary: This worker is dead or frozen. The others go on.}
      - {eval_time: 30m, alertname: DesktopSyncWorkerDown}
      - eval_time: 30m
        alertname: DesktopSyncDown
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: critical}
            exp_annotations: {summary: "No DesktopSync process answers, so nothing is being copied."}

  - name: the share of failures survives the restart of a worker
    interval: 1m
    input_series:
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="a",service="imap",result="failed"}', values: 100+1x60}
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="a",service="imap",result="completed"}', values: 100+1x60}
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="b",service="imap",result="failed"}', values: 100+1x39 0+1x20}
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="b",service="imap",result="completed"}', values: 100+1x39 0+1x20}
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="a",service="drive",result="failed"}', values: 0+1x60}
      - {series: 'desktopsync_syncs_total{job="desktopsync",instance="a",service="drive",result="completed"}', values: 0+9x60}
    alert_rule_test:
      - eval_time: 50m
        alertname: DesktopSyncManyFailures
        exp_alerts:
          - exp_labels: {job: desktopsync, service: imap, severity: warning}
            exp_annotations: {summary: 50% of the syncs fail.}

  - name: a budget that is filled hour after hour is one alert, which ends after the download
    interval: 1m
    input_series:
      - {series: 'desktopsync_healthy{job="desktopsync",instance="a"}', values: 1x240}
      - {series: 'desktopsync_quota_used_ratio{job="desktopsync",instance="a",service="yuque",unit="calls_per_hour"}', values: 0x9 0.9x49 0x9 0.9x49 0x120}
      - {series: 'desktopsync_project_minute_quota_used_ratio{job="desktopsync",instance="a",project="p",service="gmail"}', values: 0x9 0.9x49 0x180}
    alert_rule_test:
      - {eval_time: 9m, alertname: DesktopSyncAccountRate}
      - {eval_time: 30m, alertname: DesktopSyncAccountBudget}
      - eval_time: 65m
        alertname: DesktopSyncAccountRate
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: info, service: yuque, unit: calls_per_hour}
            exp_annotations: {summary: An account has used 90% of an hour's or a minute's budget.}
      - eval_time: 65m
        alertname: DesktopSyncProjectRate
        exp_alerts:
          - exp_labels: {job: desktopsync, severity: warning, project: p, service: gmail}
            exp_annotations: {summary: The project has used 90% of a minute's budget.}
      - {eval_time: 230m, alertname: DesktopSyncAccountRate}
