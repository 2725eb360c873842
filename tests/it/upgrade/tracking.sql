-- The tracking tables and views, by the statements with which release a1244b2 made them. Never bring this up to date.

CREATE TABLE archiver_job (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_name VARCHAR(255) COLLATE utf8mb4_bin NOT NULL,
  root_table VARCHAR(255) NOT NULL,
  job_type VARCHAR(32) NOT NULL,
  last_processed_root_pk_id VARCHAR(255),
  job_status TINYINT NOT NULL DEFAULT 0,
  created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  updated_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  last_heartbeat_at DATETIME,
  UNIQUE KEY job_name (job_name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE rowferry_pass (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  mode VARCHAR(16) NOT NULL,
  definition MEDIUMTEXT NOT NULL,
  fingerprint CHAR(64) NOT NULL,
  clock BIGINT NOT NULL,
  archive_schema VARCHAR(64) NOT NULL DEFAULT '',
  position TEXT,
  started_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  ended_at DATETIME(3),
  KEY by_job (job_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_run (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  pass_id BIGINT,
  plan_id BIGINT,
  mode VARCHAR(16) NOT NULL,
  state VARCHAR(16) NOT NULL,
  origin VARCHAR(16) NOT NULL,
  requested_by VARCHAR(255) NOT NULL,
  request_key VARCHAR(64),
  job_fingerprint CHAR(64) NOT NULL,
  options MEDIUMTEXT NOT NULL,
  wanted VARCHAR(16) NOT NULL DEFAULT 'run',
  pace TEXT,
  reason TEXT,
  exit_code TINYINT,
  interrupted BOOLEAN NOT NULL DEFAULT FALSE,
  progress MEDIUMTEXT,
  host VARCHAR(255),
  pid BIGINT,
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

CREATE TABLE rowferry_batch (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  pass_id BIGINT NOT NULL,
  run_id BIGINT NOT NULL,
  mode VARCHAR(16) NOT NULL,
  state TINYINT NOT NULL DEFAULT 0,
  first_key TEXT NOT NULL,
  last_key TEXT NOT NULL,
  key_low VARBINARY(40) NOT NULL DEFAULT '',
  key_high VARBINARY(40) NOT NULL DEFAULT '',
  root_count INT NOT NULL,
  row_count BIGINT NOT NULL DEFAULT 0,
  byte_count BIGINT NOT NULL DEFAULT 0,
  digest CHAR(64),
  timings VARCHAR(255),
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  completed_at DATETIME(3),
  tables MEDIUMTEXT,
  roots MEDIUMTEXT NOT NULL,
  KEY by_job (job_id, id),
  KEY by_state (job_id, state, id),
  KEY by_run (run_id, id),
  KEY by_pass (pass_id, id),
  KEY by_key (job_id, key_high, key_low),
  KEY by_time (job_id, created_at),
  KEY by_completion (run_id, completed_at, row_count)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_batch_keys (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  batch_id BIGINT NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  found BOOLEAN NOT NULL,
  packed MEDIUMBLOB NOT NULL,
  KEY by_batch (batch_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_layout (
  id CHAR(16) NOT NULL PRIMARY KEY,
  layout MEDIUMTEXT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_held (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  pass_id BIGINT NOT NULL,
  run_id BIGINT NOT NULL,
  root_key TEXT NOT NULL,
  reason TEXT NOT NULL,
  transient BOOLEAN NOT NULL,
  KEY by_pass (pass_id, id),
  KEY by_key (pass_id, root_key(100))
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_event (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id BIGINT NOT NULL,
  run_id BIGINT NOT NULL,
  kind VARCHAR(16) NOT NULL,
  message TEXT NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_job (job_id, id),
  KEY by_run (run_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_user (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(64) COLLATE utf8mb4_general_ci NOT NULL,
  role VARCHAR(16) NOT NULL,
  password_hash VARCHAR(255),
  disabled BOOLEAN NOT NULL DEFAULT FALSE,
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  UNIQUE KEY name (name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_credential (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  kind VARCHAR(16) NOT NULL,
  user_id BIGINT,
  digest CHAR(64) NOT NULL,
  label VARCHAR(255) NOT NULL,
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  used_at DATETIME(3),
  expires_at DATETIME(3),
  UNIQUE KEY digest (digest),
  KEY by_user (user_id),
  KEY by_kind (kind)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_sign_in (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  account CHAR(64) NOT NULL,
  address VARCHAR(64) NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_time (at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_audit_log (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  actor VARCHAR(255) NOT NULL,
  origin VARCHAR(16) NOT NULL,
  action VARCHAR(32) NOT NULL,
  subject VARCHAR(300) NOT NULL,
  detail TEXT NOT NULL,
  KEY by_actor (actor, id),
  KEY by_action (action, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_validation (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job VARCHAR(255) NOT NULL,
  job_fingerprint CHAR(64) NOT NULL,
  mode VARCHAR(16) NOT NULL,
  requested_by VARCHAR(255) NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  errors INT UNSIGNED NOT NULL,
  warnings INT UNSIGNED NOT NULL,
  report MEDIUMTEXT NOT NULL,
  KEY by_job (job, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_schedule (
  id CHAR(32) NOT NULL PRIMARY KEY,
  job_name VARCHAR(255) NOT NULL,
  handled_until DATETIME NOT NULL,
  fired_at DATETIME,
  outcome TEXT,
  run_id BIGINT,
  KEY by_job (job_name, fired_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_notice (
  occasion VARCHAR(32) NOT NULL,
  subject_id BIGINT NOT NULL,
  at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (occasion, subject_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_plan (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job VARCHAR(255) NOT NULL,
  job_fingerprint CHAR(64) NOT NULL,
  mode VARCHAR(16) NOT NULL,
  force_triggers BOOLEAN NOT NULL,
  author VARCHAR(255) NOT NULL,
  origin VARCHAR(16) NOT NULL,
  request_key VARCHAR(64),
  state VARCHAR(16) NOT NULL,
  reason TEXT,
  approvals_needed INT UNSIGNED NOT NULL,
  approvals TEXT NOT NULL,
  builder CHAR(32),
  heartbeat_at DATETIME(3),
  root_count BIGINT UNSIGNED NOT NULL DEFAULT 0,
  row_count BIGINT UNSIGNED NOT NULL DEFAULT 0,
  part_count INT UNSIGNED NOT NULL DEFAULT 0,
  failing_checks INT UNSIGNED NOT NULL DEFAULT 0,
  clock BIGINT,
  tables MEDIUMTEXT,
  basis MEDIUMTEXT,
  contents MEDIUMTEXT,
  built_at DATETIME(3),
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  expires_at DATETIME(3),
  started_at DATETIME(3),
  UNIQUE KEY request_key (request_key),
  KEY by_job (job, id),
  KEY by_state (state, started_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_plan_roots (
  plan_id BIGINT NOT NULL,
  part INT UNSIGNED NOT NULL,
  preceding_roots BIGINT UNSIGNED NOT NULL,
  roots MEDIUMBLOB NOT NULL,
  PRIMARY KEY (plan_id, part)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_plan_remark (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  plan_id BIGINT NOT NULL,
  kind VARCHAR(16) NOT NULL,
  author VARCHAR(255) NOT NULL,
  text TEXT NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_plan (plan_id, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_review_rule (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  source_schema VARCHAR(64) NOT NULL,
  root_table VARCHAR(64) NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  server VARCHAR(400) NOT NULL,
  job VARCHAR(255) NOT NULL,
  purge_approvals INT UNSIGNED NOT NULL,
  archive_approvals INT UNSIGNED NOT NULL,
  lifetime_ms BIGINT UNSIGNED NOT NULL,
  recorded_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  UNIQUE KEY by_table (source_schema, root_table, table_name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE rowferry_migration (
  version INT NOT NULL PRIMARY KEY,
  applied_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP
) ENGINE = InnoDB;

CREATE VIEW archiver_job_log_1 AS
SELECT MAX(id) AS id, root_key AS root_pk_id, MAX(batch * 4 + state) % 4 AS log_status,
  IF(MAX(batch) = 0, MAX(error), NULL) AS error_message
FROM (
  SELECT b.id AS batch, 0 + b.id * 100000 + r.n AS id, r.root_key, b.state, b.mode = 'restore' AS restored,
    CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS error
  FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY,
    root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r
  WHERE b.job_id = 1 AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2)
) entries GROUP BY root_key HAVING MAX(batch * 2 + restored) % 2 = 0;

CREATE VIEW archiver_job_log_2 AS
SELECT MAX(id) AS id, root_key AS root_pk_id, MAX(batch * 4 + state) % 4 AS log_status,
  IF(MAX(batch) = 0, MAX(error), NULL) AS error_message
FROM (
  SELECT b.id AS batch, 0 + b.id * 100000 + r.n AS id, r.root_key, b.state, b.mode = 'restore' AS restored,
    CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS error
  FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY,
    root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r
  WHERE b.job_id = 2 AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2)
) entries GROUP BY root_key HAVING MAX(batch * 2 + restored) % 2 = 0;

CREATE VIEW archiver_job_log_3 AS
SELECT MAX(id) AS id, root_key AS root_pk_id, MAX(batch * 4 + state) % 4 AS log_status,
  IF(MAX(batch) = 0, MAX(error), NULL) AS error_message
FROM (
  SELECT b.id AS batch, 0 + b.id * 100000 + r.n AS id, r.root_key, b.state, b.mode = 'restore' AS restored,
    CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS error
  FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY,
    root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r
  WHERE b.job_id = 3 AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2)
) entries GROUP BY root_key HAVING MAX(batch * 2 + restored) % 2 = 0;
