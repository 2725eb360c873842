-- Users, their credentials, the audit log and validation reports. All times are UTC. Every statement is safe to run again.

-- A user is disabled, never deleted, so that a name in the audit log always means the same account.
CREATE TABLE IF NOT EXISTS rowferry_user (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(64) COLLATE utf8mb4_general_ci NOT NULL,
  -- viewer, operator, reviewer or admin
  role VARCHAR(16) NOT NULL,
  -- Argon2id. NULL for a user who cannot sign in with a password
  password_hash VARCHAR(255),
  disabled BOOLEAN NOT NULL DEFAULT FALSE,
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  UNIQUE KEY name (name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_credential (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  -- session, token, or setup: the link that creates the first admin, which has no user
  kind VARCHAR(16) NOT NULL,
  user_id BIGINT,
  -- SHA-256 of the secret, which is kept nowhere
  digest CHAR(64) NOT NULL,
  label VARCHAR(255) NOT NULL,
  created_at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  used_at DATETIME(3),
  expires_at DATETIME(3),
  UNIQUE KEY digest (digest),
  KEY by_user (user_id),
  KEY by_kind (kind)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Recent sign-ins that have not succeeded, counted by every server that shares these tables.
CREATE TABLE IF NOT EXISTS rowferry_sign_in (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  -- A digest: people type passwords into the name field
  account CHAR(64) NOT NULL,
  address VARCHAR(64) NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  KEY by_time (at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_audit_log (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  actor VARCHAR(255) NOT NULL,
  -- terminal, dashboard, api or schedule
  origin VARCHAR(16) NOT NULL,
  -- What was done, such as run.launch
  action VARCHAR(32) NOT NULL,
  subject VARCHAR(300) NOT NULL,
  detail TEXT NOT NULL,
  KEY by_actor (actor, id),
  KEY by_action (action, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rowferry_validation (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job VARCHAR(255) NOT NULL,
  job_fingerprint CHAR(64) NOT NULL,
  mode VARCHAR(16) NOT NULL,
  requested_by VARCHAR(255) NOT NULL,
  at DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),
  errors INT UNSIGNED NOT NULL,
  warnings INT UNSIGNED NOT NULL,
  -- JSON
  report MEDIUMTEXT NOT NULL,
  KEY by_job (job, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
