# DesktopSync's settings. Changes apply without a restart.
#
# Each setting is shown with its default. To change one, delete the # in front of it.
# Names that end in _s are in seconds. Passwords and tokens never go in this file.

sync:
  #auto: true                  # false: sync only when asked
  #interval_s: 300             # between automatic syncs of an account
  #full_interval_s: 604800     # between full comparisons with the server
  #verify_interval_s: 2592000  # between automatic verifies of a copy; null: never
  #max_parallel: 4             # syncs at once; "Sync now" has one more slot of its own
  #batch_size: 100             # items per commit
  #checkpoint_s: 1             # the longest time between commits
  #slice_s: 2                  # how long a task runs on while others wait
  #poll_s: 15                  # how often to look for new mail where the server cannot push it
  #max_watched: 50             # accounts that get new mail at once; others wait for the interval
  #ageing_s: 300               # the waiting time that raises a task by one priority
  #history_size: 1000          # finished tasks to remember
  #settle_s: 1                 # two-way: how long a file must rest before it is sent
  #brake_items: 50             # two-way: deleting or overwriting more than this waits for a yes,
  #brake_s: 600                #   counting what was sent within this time

app:
  #language: system            # or en, zh_CN; it applies when the app next starts
  #theme: system               # or light, dark
  #notifications: true
  #stale_after_s: 86400        # raise an alarm when an account has not synced for this long

network:
  #bytes_per_second: null      # for all accounts together, each way; at least 10000
  #hold_when_metered: true     # on a metered network, sync only when asked

retry:
  #request_tries: 5            # of one request, the first try included
  #first_delay_s: 5            # before the second try; it doubles with each one after
  #max_delay_s: 60             # where the doubling stops
  #jitter: 0.1                 # each delay varies by up to this share, either way
  #task_tries: 3               # of a failed task; then it waits for the next automatic sync
  #task_delay_s: 30            # between those tries
  #problem_delay_s: 86400      # when an item listed as a problem is tried again
  #login_delay_s: 3600         # how long automatic syncs leave an account whose login was refused
  #upload_wait_s: 60           # how long an unanswered upload is looked for before it is sent again

# How fast to call a service. Shares run from 0 to 1.
pacing:
  #start_per_minute: 0.7       # the share of a stated per-minute rate to start at
  #start_per_second: 0.95      # the share of a stated per-second rate to use
  #head_start: 0.5             # the share of a minute's calls that may be made at once
  #reserve: 0.1                # the share of each daily budget that new items have first
  #climb: 2                    # speed up by this factor after each half minute at the limit
  #settle: 0.97                # after a refusal, use this share of the rate that got through
  #probe_after_s: 7200         # how long after a refusal to climb again
  #slow_pace: 0.6              # the share of the rate to use while a service is slow or failing
  #slow_first_byte_s: 0.8      # it is slow if answers take longer than this to begin,
  #slow_factor: 2              #   and this many times longer than usual,
  #slow_for_s: 30              #   for this long
  #failing_share: 0.15         # it is failing if more than this share of calls fail
  #failing_for_s: 60           #   over this long
  #down_pace: 0.05             # the share of the rate to use after ten failures in a row

# What each service allows. Write null to switch a limit off.
services:
  gmail:
    #page_size: 500                      # items listed per request
    #connections: 4                      # requests at once, per account
    #timeout_s: 60                       # how long the server may stay silent
    #connect_timeout_s: 8                # how long connecting may take
    #user_units_per_second: null         # quota units, per account
    #user_units_per_minute: 6000
    #project_units_per_minute: 1200000   # quota units, for all accounts of a Cloud project
    #project_units_per_day: 80000000
    #user_bytes_per_day: 2450000000      # Google blocks an account at 2,500 MB
    #user_upload_bytes_per_day: null     # uploads go on until Google asks for a rest
    #user_calls_per_hour: null
    #user_calls_per_day: null
    #max_climb: 30                       # how many times user_units_per_minute the rate may reach
    prices:                              # quota units per call; any other call costs 1
      #getProfile: 1
      #labels.list: 1
      #history.list: 2
      #messages.list: 5
      #messages.get: 60
      #messages.get/minimal: 20
      #labels.create: 5
      #messages.modify: 5
      #messages.batchModify: 50
      #messages.trash: 20
      #messages.attachments.get: 20
      #messages.insert: 25
      #drafts.create: 10

  # The others take the same settings. They have no limits but those shown.
  calendar:
    #page_size: 2500
    #user_units_per_minute: 600
    #project_units_per_minute: 10000
    #project_units_per_day: 1000000
  contacts:
    #page_size: 1000
    #user_units_per_minute: 90
  drive:
    #page_size: 1000
    #connections: 8
    #user_units_per_minute: 318000       # Google refuses calls at 325,000
    #project_units_per_minute: 1000000
    #project_units_per_day: 400000000
    #user_upload_bytes_per_day: 750000000000
    prices:
      #changes.getStartPageToken: 5
      #files.get: 5
      #files.create: 50
      #files.update: 50
      #revisions.update: 50
      #revisions.list: 100
      #changes.list: 100
      #drives.list: 100
      #files.list: 100
      #files.get_media: 200
      #files.export_media: 200
      #revisions.get_media: 200
  directory:                             # the list of a Workspace domain's users
    #user_units_per_minute: 2400
  imap:
    #page_size: 10000
  gmail_imap:                            # IMAP at gmail.com, and the fast route of Google accounts
    #page_size: 10000
    #user_bytes_per_day: 2300000000
  pop3:
    #page_size: 10000
    #connections: 1
  gmail_pop3:
    #page_size: 10000
    #connections: 1
    #user_bytes_per_day: 1150000000      # Google blocks an account at 1,250 MB
  caldav:
    #page_size: 250                      # items downloaded per request
  carddav:
    #page_size: 250
  dav_paced:                             # calendars and address books at GMX, together
    #page_size: 250
    #connections: 1
    #user_units_per_minute: 30
  ical:                                  # calendars' feeds
    #largest_bytes: 200000000
    #user_bytes_per_day: 5000000000
  yuque:
    #page_size: 100
    #connections: 8
    #user_units_per_second: 100
    #user_calls_per_hour: 5000
  yuque_trial:                           # Yuque accounts with "trial: true"
    #page_size: 100
    #connections: 8
    #user_units_per_second: 100
    #user_calls_per_hour: 5000
    #user_calls_per_day: 50

# How the server of a new account is found from its address. Only the domain is ever sent.
look_up:
  #online: true                # false: use the built-in presets alone
  #database: https://autoconfig.thunderbird.net/v1.1/
  #dns_server: system          # or the IP address of another
  #dns_port: 53
  #timeout_s: 5                # for each of the five steps

# Lets Yuque report changes at once, if it can reach this computer. See "desktopsync webhook".
webhook:
  #port: null                  # null: nothing listens
  #bind: 127.0.0.1             # the IP address to listen on
  #allow: []                   # the senders' addresses or networks; empty: any
  #max_body_bytes: 10000000    # a larger event is refused
  #public_url: null            # where Yuque reaches that port, such as https://example.com/hooks

# For "desktopsync worker".
fleet:
  #turn_s: 60                  # how long a worker stays with one account
  #lease_s: 12                 # a worker that is silent for so long loses its accounts

# Where logins are kept. A change does not move those that are saved already.
secrets:
  #store: system               # the desktop's keyring; or file (encrypted), or command
  #passphrase_command: null    # file: prints the passphrase
  #passphrase_file: null       # file: holds it; with neither, systemd hands it over
  #get_command: null           # command: prints the secret of $DESKTOPSYNC_SECRET_ID, or nothing
  #set_command: null           # command: saves the line on its standard input under that id
  #delete_command: null        # command: deletes it

# Whole Google Workspace domains, written by "desktopsync add domain". See docs/servers.md.
domains:

# Serves /metrics for Prometheus, and /healthz. It needs the server extra.
metrics:
  #port: null                  # null: nothing listens
  #bind: 127.0.0.1             # the IP address to listen on; there is no login
  #max_accounts: 200           # with more accounts, there are no series for single ones

# Each cause is announced once: in the tray, in the log and to a webhook. See "desktopsync alerts".
alerts:
  #budget_share: 0.85          # of a project's or an account's budget for a day, an hour or a minute
  #lag_s: 7200                 # the age of a checkpoint; never less than two sync intervals
  #failures: 3                 # failed attempts in a row
  #webhook: null               # the form of its messages: json, slack or wecom
  #webhook_command: null       # prints its address; null: the address is kept with the passwords

# Written by "desktopsync add" and by the window. In an account, "review_above: 50" sets how many
# items may be deleted or replaced within an hour before that needs review.
accounts:
