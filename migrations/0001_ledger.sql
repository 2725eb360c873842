-- Jobs, passes, runs and batches. All times are UTC. Every statement is safe to run again.

CREATE TABLE IF NOT EXISTS archiver_job (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_name VARCHAR(255) COLLATE utf8mb4_bin NOT NULL,
  root_table VARCHAR(255) NOT NULL,
  job_type VARCHAR(32) NOT NULL,
  last_processed_root_pk_id VARCHAR(255),
  -- 0 idle, 1 running, 2 paused, 3 failed
  job_status TINYINT NOT NULL DEFAULT 0,
  created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  updated_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  last_heartbeat_at DATETIME,
  UNIQUE KEY job_name (job_name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE IF NOT EXISTS rowferry_pass (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  mode VARCHAR(16) NOT NULL,
  -- The job's root, filter and relations, as JSON
  definition MEDIUMTEXT NOT NULL,
  -- A digest of all that decides what the pass takes: only a run with the same one resumes it
  fingerprint CHAR(64) NOT NULL,
  -- What NOW() is in the filter, in microseconds since 1970
  clock BIGINT NOT NULL,
  -- The schema that its copies are in
  archive_schema VARCHAR(64) NOT NULL DEFAULT '',
  position TEXT,
  started_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  ended_at DATETIME(3),
  KEY by_job (job_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_run (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  pass_id BIGINT,
  plan_id BIGINT,
  mode VARCHAR(16) NOT NULL,
  -- queued, running, paused, stopped, failed or done
  state VARCHAR(16) NOT NULL,
  -- terminal, dashboard, api or schedule
  origin VARCHAR(16) NOT NULL,
  requested_by VARCHAR(255) NOT NULL,
  -- Makes a repeated request answer with the run that the first one made
  request_key VARCHAR(64),
  -- The job's fingerprint when the run was asked for
  job_fingerprint CHAR(64) NOT NULL,
  -- JSON: flags, and what a restore takes
  options MEDIUMTEXT NOT NULL,
  -- What people ask of the run: run, pause or stop
  wanted VARCHAR(16) NOT NULL DEFAULT 'run',
  -- JSON: changes of pace asked for while it runs
  pace TEXT,
  -- Why it waits, or why it ended
  reason TEXT,
  exit_code TINYINT,
  -- Its process died or shut down before the end
  interrupted BOOLEAN NOT NULL DEFAULT FALSE,
  -- JSON: roots, rows and bytes so far
  progress MEDIUMTEXT,
  host VARCHAR(255),
  pid BIGINT,
  -- Names the server locks that its connections hold
  token CHAR(32),
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  started_at DATETIME(3),
  heartbeat_at DATETIME(3),
  ended_at DATETIME(3),
  UNIQUE KEY request_key (request_key),
  KEY by_job (job_id, id),
  KEY by_state (state, id),
  KEY by_pass (pass_id),
  KEY by_plan (plan_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_batch (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  pass_id BIGINT NOT NULL,
  -- The run that worked on it last
  run_id BIGINT NOT NULL,
  mode VARCHAR(16) NOT NULL,
  -- 0 discovered, 1 copied, 2 completed, 3 dropped: none of its roots went with it
  state TINYINT NOT NULL DEFAULT 0,
  first_key TEXT NOT NULL,
  last_key TEXT NOT NULL,
  -- The least and the greatest of its root keys, in a form that sorts as bytes: they narrow the search for a root
  key_low VARBINARY(40) NOT NULL DEFAULT '',
  key_high VARBINARY(40) NOT NULL DEFAULT '',
  root_count INT NOT NULL,
  row_count BIGINT NOT NULL DEFAULT 0,
  byte_count BIGINT NOT NULL DEFAULT 0,
  -- SHA-256 over the digests of its tables
  digest CHAR(64),
  -- JSON: milliseconds per step
  timings VARCHAR(255),
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  completed_at DATETIME(3),
  -- JSON: rows, bytes, digest and column layout per table
  tables MEDIUMTEXT,
  -- JSON: the root keys, as an array of strings
  roots MEDIUMTEXT NOT NULL,
  KEY by_job (job_id, id),
  KEY by_state (job_id, state, id),
  KEY by_run (run_id, id),
  KEY by_pass (pass_id, id),
  KEY by_key (job_id, key_high, key_low),
  KEY by_time (job_id, created_at),
  -- Covers the throughput chart
  KEY by_completion (run_id, completed_at, row_count)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The key of every row that a batch copied, with the first four bytes of the row's SHA-256.
CREATE TABLE IF NOT EXISTS rowferry_batch_keys (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  batch_id BIGINT NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  -- The batch found these rows in the archive, and did not write them
  found BOOLEAN NOT NULL,
  packed MEDIUMBLOB NOT NULL,
  KEY by_batch (batch_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The columns that a table's digest covers, kept once for all the batches that share them.
CREATE TABLE IF NOT EXISTS rowferry_layout (
  id CHAR(16) NOT NULL PRIMARY KEY,
  -- JSON
  layout MEDIUMTEXT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Roots that stay in the source although the filter selects them.
CREATE TABLE IF NOT EXISTS rowferry_held (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  pass_id BIGINT NOT NULL,
  run_id BIGINT NOT NULL,
  root_key TEXT NOT NULL,
  reason TEXT NOT NULL,
  -- The reason may be gone by the end of the pass, which then has another look
  transient BOOLEAN NOT NULL,
  KEY by_pass (pass_id, id),
  KEY by_key (pass_id, root_key(100))
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_event (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  run_id BIGINT NOT NULL,
  kind VARCHAR(16) NOT NULL,
  message TEXT NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_job (job_id, id),
  KEY by_run (run_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
