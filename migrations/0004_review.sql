-- Plans, their reviews, and the rules that ask for them. All times are UTC. Every statement is safe to run again.

CREATE TABLE IF NOT EXISTS rowferry_plan (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job VARCHAR(255) NOT NULL,
  job_fingerprint CHAR(64) NOT NULL,
  mode VARCHAR(16) NOT NULL,
  force_triggers BOOLEAN NOT NULL,
  author VARCHAR(255) NOT NULL,
  -- dashboard, api or schedule
  origin VARCHAR(16) NOT NULL,
  -- Makes a repeated request answer with the plan that the first one made
  request_key VARCHAR(64),
  -- building, in_review, approved, rejected, stale, used or failed
  state VARCHAR(16) NOT NULL,
  -- Why it is rejected, stale or failed
  reason TEXT,
  approvals_needed INT UNSIGNED NOT NULL,
  -- JSON: who approves it now, and since when
  approvals TEXT NOT NULL,
  -- Names the process that builds it
  builder CHAR(32),
  heartbeat_at DATETIME(3),
  -- The columns from here to `built_at` are final once it is built
  root_count BIGINT UNSIGNED NOT NULL DEFAULT 0,
  row_count BIGINT UNSIGNED NOT NULL DEFAULT 0,
  part_count INT UNSIGNED NOT NULL DEFAULT 0,
  failing_checks INT UNSIGNED NOT NULL DEFAULT 0,
  -- What NOW() is in the filter, in microseconds since 1970
  clock BIGINT,
  -- JSON: rows and bytes per table
  tables MEDIUMTEXT,
  -- JSON: both servers' identities, and digests of the table definitions
  basis MEDIUMTEXT,
  -- JSON: the job's definition, the findings, and the rest of what a reviewer is shown
  contents MEDIUMTEXT,
  built_at DATETIME(3),
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  expires_at DATETIME(3),
  -- When its first run started. From then on no verdict changes
  started_at DATETIME(3),
  UNIQUE KEY request_key (request_key),
  KEY by_job (job, id),
  KEY by_state (state, started_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- A plan's root keys, in the order in which its run takes them.
CREATE TABLE IF NOT EXISTS rowferry_plan_roots (
  plan_id BIGINT NOT NULL,
  part INT UNSIGNED NOT NULL,
  -- How many keys the earlier parts hold
  preceding_roots BIGINT UNSIGNED NOT NULL,
  -- Each key as a JSON string, with a line feed on either side
  roots MEDIUMBLOB NOT NULL,
  PRIMARY KEY (plan_id, part)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_plan_remark (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  plan_id BIGINT NOT NULL,
  -- comment, approval, withdrawal, rejection or cancellation
  kind VARCHAR(16) NOT NULL,
  author VARCHAR(255) NOT NULL,
  text TEXT NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_plan (plan_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The strictest `review` block that any config has had for a root table: a row for each table that its jobs delete from.
CREATE TABLE IF NOT EXISTS rowferry_review_rule (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  -- These three are in lower case, since a server may ignore capitals in them
  source_schema VARCHAR(64) NOT NULL,
  root_table VARCHAR(64) NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  -- The source's identity. Empty if it could not be reached
  server VARCHAR(400) NOT NULL,
  job VARCHAR(255) NOT NULL,
  purge_approvals INT UNSIGNED NOT NULL,
  archive_approvals INT UNSIGNED NOT NULL,
  lifetime_ms BIGINT UNSIGNED NOT NULL,
  recorded_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  UNIQUE KEY by_table (source_schema, root_table, table_name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
