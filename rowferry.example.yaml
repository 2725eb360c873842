# An example config that shows every key. Copy it to archiver.yaml, and delete what you do not need. Only `source`,
# `destination` and a job's `root_table`, `primary_key` and `where` are required. docs/config.md is the reference.

# A top-level key that starts with `x-` is ignored, so you can define YAML anchors under it.
x-account: &account
  user: archiver
  password: change-me            # or password_env: NAME, or password_file: PATH
  tls: preferred                 # disable, preferred, skip-verify or required; only `required` checks the certificate
  # tls_ca: ca.pem               # with `tls: required`, if you have your own certificate authority

# The production database. Rows are read and deleted here.
source:
  <<: *account
  host: db.internal              # or socket: /run/mysqld/mysqld.sock
  port: 3306
  database: shop
  max_connections: 10
  max_idle_connections: 5

# The archive. Rowferry also keeps its tracking tables on this server.
destination:
  <<: *account
  host: cold.internal
  database: archive
  job_schema: archive            # the schema of the tracking tables
  accounts_schema: rowferry_accounts_archive   # the schema of the dashboard's users, sessions and tokens

# Speed limits. A job can override each key of `processing`, `verification`, `review` and `logging`.
processing:
  # batch_size: 1000             # rows of the root table in each batch; automatic if not set
  # batch_delete_size: 500       # the maximum number of rows in one DELETE statement
  # sleep_seconds: 1             # sleep between batches; if not set, the run slows down when the source is busy
  # workers: 2                   # batches in progress at once; if not set, 1 with a sleep and otherwise automatic
  # max_rows_per_second: 5000
  # max_threads_running: 50      # wait while the source's Threads_running is higher than this
  delete_sleep_seconds: 0        # extra sleep for each DELETE statement, after the batch has committed
  sentinel_file: /run/rowferry/pause   # wait while this file exists
  max_family_rows: 1000000       # skip a row if it and its related rows number more than this

verification:
  method: sha256                 # or count
  skip_verification: false

safety:
  disable_foreign_key_checks: true        # when writing to the archive, which usually lacks the lookup tables
  allow_non_durable_destination: false

# Wait while a replica of the source lags, has stopped or cannot be reached.
replication:
  enabled: true
  seconds_behind_source_within: 10
  check_interval: 5              # seconds between checks while waiting
  cache_ttl: 15                  # seconds before a healthy replica is checked again
  servers:
    - <<: *account
      host: replica1.internal
      type: async
      channels: []               # an empty list watches all channels; "" is the default channel

logging:
  level: info                    # debug, info, warn or error
  format: text                   # or json; if not set, text on a terminal and otherwise json
  output: stdout                 # or stderr, or a file; lines for a file are also printed unless file_only is true
  file_only: false

# The dashboard: `rowferry serve`.
server:
  listen: 127.0.0.1:8080
  public_url: https://rowferry.example.com

# The approvals that a run needs. With this block, they apply to the command line as well as the dashboard and the API.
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
    # An SQL condition, evaluated as in the mysql client on the source. To take every row, write "1=1".
    where: "created_at < DATE_SUB(NOW(), INTERVAL 2 YEAR)"
    on_conflict: stop                      # or keep_both, if the application reuses primary keys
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
        relations:                         # the child tables of shipments
          - {table: shipment_items, primary_key: id, foreign_key: shipment_id}
      - table: invoices
        primary_key: id
        foreign_key: order_number
        references: number                 # the parent's column, if it is not the primary key
      - table: comments
        primary_key: id
        foreign_key: owner_id
        match: {owner_type: Order}         # for a polymorphic association: only rows with this value
      - table: disputes
        primary_key: id
        foreign_key: order_id
        action: block                      # skip any order that has a dispute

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
