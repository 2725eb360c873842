# An example config, with every key. Copy it to archiver.yaml, and delete what you do not need: only `source`,
# `destination` and a job's `root_table`, `primary_key` and `where` are required. docs/config.md is the reference.

# A top-level key that starts with `x-` is ignored, so it can hold anchors.
x-account: &account
  user: archiver
  password: change-me            # or password_env: NAME, or password_file: PATH
  tls: preferred                 # disable, preferred, skip-verify or required; only `required` checks the certificate
  # tls_ca: ca.pem               # with `tls: required`, for a certificate from your own authority

# Production: rows are read and deleted here.
source:
  <<: *account
  host: db.internal              # or socket: /run/mysqld/mysqld.sock
  port: 3306
  database: shop
  max_connections: 10
  max_idle_connections: 5

# The archive, which also keeps the tracking tables.
destination:
  <<: *account
  host: cold.internal
  database: archive
  job_schema: archive            # the schema of the tracking tables
  accounts_schema: rowferry_accounts_archive   # the dashboard's users, sessions and tokens

# The pace. A job can override each key of `processing`, `verification`, `review` and `logging`.
processing:
  # batch_size: 1000             # roots per batch; unset, it adapts
  # batch_delete_size: 500       # most rows in one DELETE
  # sleep_seconds: 1             # pause between batches; unset, the run paces itself by the source's load
  # workers: 2                   # unset: 1 with a sleep, else chosen by the program
  # max_rows_per_second: 5000
  # max_threads_running: 50      # wait while the source runs more statements than this
  delete_sleep_seconds: 0        # pause for each DELETE statement, taken after the commit
  sentinel_file: /run/rowferry/pause   # wait while this file exists
  max_family_rows: 1000000       # a root with more rows than this stays in the source

verification:
  method: sha256                 # or count
  skip_verification: false

safety:
  disable_foreign_key_checks: true        # for writes to the archive, which lacks the lookup tables
  allow_non_durable_destination: false

# Wait while a replica of the source lags, has stopped or cannot be reached.
replication:
  enabled: true
  seconds_behind_source_within: 10
  check_interval: 5              # seconds between checks while waiting
  cache_ttl: 15                  # seconds for which a good reading is trusted
  servers:
    - <<: *account
      host: replica1.internal
      type: async
      channels: []               # none listed: all; "" is the default channel

logging:
  level: info                    # debug, info, warn or error
  format: text                   # or json; unset, text on a terminal and json elsewhere
  output: stdout                 # stderr, or a file, which is also echoed unless file_only
  file_only: false

# The dashboard: `rowferry serve`.
server:
  listen: 127.0.0.1:8080
  public_url: https://rowferry.example.com

# With this block, the rules bind the command line as well as the dashboard and the API.
review:
  purge_approvals: 1
  archive_approvals: 0
  expires_after_hours: 168

notifications:
  - url: https://hooks.example.com/services/change-me   # or url_env, or url_file
    events: [plan_awaits_review, run_failed, run_ended, stale_lock]

jobs:
  archive_old_orders:
    root_table: orders
    primary_key: id
    # As in the mysql client on the source. To take every row, write "1=1".
    where: "created_at < DATE_SUB(NOW(), INTERVAL 2 YEAR)"
    on_conflict: stop                      # or keep_both, where the application uses keys again
    schedule: {cron: "0 2 * * *", time_zone: Europe/Berlin, mode: archive}
    window: {days: mon-fri, hours: "22:00-06:00", time_zone: Europe/Berlin}
    relations:
      - table: order_items
        primary_key: [order_id, line]
        foreign_key: order_id
        dependency_type: 1-N
      - table: shipments
        primary_key: id
        foreign_key: order_id
        dependency_type: 1-1
        relations:                         # these belong to shipments
          - {table: shipment_items, primary_key: id, foreign_key: shipment_id}
      - table: invoices
        primary_key: id
        foreign_key: order_number
        references: number                 # the parent's column, where it is not its primary key
      - table: comments
        primary_key: id
        foreign_key: owner_id
        match: {owner_type: Order}         # completes a polymorphic link
      - table: disputes
        primary_key: id
        foreign_key: order_id
        action: block                      # an order with a dispute stays

  purge_sessions:
    root_table: sessions
    primary_key: token
    where: "expires_at < NOW() - INTERVAL 30 DAY"
    processing:
      max_rows_per_second: 2000
    review:
      purge_approvals: 0
    logging:
      level: warn
