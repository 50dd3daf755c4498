# Give each installation a job of its own, with a name that starts with "desktopsync".
#
# Every worker of a fleet reports the figures of the whole fleet. So instances are always merged
# with max, never added up, and rates are taken first because each counts from its own start.
groups:
  - name: desktopsync
    rules:
      - alert: DesktopSyncDown
        expr: max by (job) (up{job=~"desktopsync.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No DesktopSync process answers, so nothing is being copied.

      - alert: DesktopSyncWorkerDown
        expr: up{job=~"desktopsync.*"} == 0 and on (job) up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: This worker is dead or frozen. The others go on.

      - alert: DesktopSyncUnhealthy
        expr: desktopsync_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The health check fails. /healthz says why.

      - alert: DesktopSyncPermanentError
        expr: max by (job) (desktopsync_alerts{cause="error"} and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Errors that only a person can mend: {{ $value }}."

      - alert: DesktopSyncKeepsFailing
        expr: max by (job) (desktopsync_alerts{cause="failures"} and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Accounts whose syncs fail again and again: {{ $value }}."

      # Not the lag itself: this leaves out a sleep, and a wait for a budget that is spent.
      - alert: DesktopSyncCheckpointOld
        expr: max by (job) (desktopsync_alerts{cause="lag"} and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Accounts with no recent checkpoint: {{ $value }}."

      - alert: DesktopSyncConflictWaiting
        expr: max by (job) (desktopsync_conflicts_waiting and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Conflicts that wait for an answer: {{ $value }}."

      - alert: DesktopSyncLossToReview
        expr: max by (job) (desktopsync_changes_to_review and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Large losses that need review: {{ $value }}."

      - alert: DesktopSyncLoginEnding
        expr: max by (job) (desktopsync_alerts{cause="login"} and on (job, instance) desktopsync_healthy == 1) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Logins that end within a day: {{ $value }}."

      - alert: DesktopSyncProjectBudget
        expr: max by (job, project, service) (desktopsync_project_quota_used_ratio and on (job, instance) desktopsync_healthy == 1) > 0.85
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The project has used {{ $value | humanizePercentage }} of its daily budget.

      - alert: DesktopSyncAccountBudget
        expr: max by (job, service, unit) (desktopsync_quota_used_ratio{unit!~".+_per_.+"} and on (job, instance) desktopsync_healthy == 1) > 0.85
        for: 1m
        labels: {severity: info}
        annotations:
          summary: An account has used {{ $value | humanizePercentage }} of its daily budget.

      # A long download fills one hour or minute after another. Looking back makes that one alert.
      - alert: DesktopSyncAccountRate
        expr: max by (job, service, unit) (max_over_time(desktopsync_quota_used_ratio{unit=~".+_per_.+"}[90m]) and on (job, instance) desktopsync_healthy == 1) > 0.85
        for: 1m
        labels: {severity: info}
        annotations:
          summary: An account has used {{ $value | humanizePercentage }} of an hour's or a minute's budget.

      - alert: DesktopSyncProjectRate
        expr: max by (job, project, service) (max_over_time(desktopsync_project_minute_quota_used_ratio[90m]) and on (job, instance) desktopsync_healthy == 1) > 0.85
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The project has used {{ $value | humanizePercentage }} of a minute's budget.

      - alert: DesktopSyncManyFailures
        expr: |
          max by (job, service) (
            sum without (result) (rate(desktopsync_syncs_total{result="failed"}[30m]))
            / sum without (result) (rate(desktopsync_syncs_total[30m]))
          ) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the syncs fail."

      - alert: DesktopSyncWebhookFailing
        expr: min by (job) (desktopsync_webhook_ok) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Alerts do not reach the webhook. The log says why.

      - alert: DesktopSyncConfigBroken
        expr: min by (job) (desktopsync_config_ok) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: config.yaml cannot be followed. The last good settings stay in force.
