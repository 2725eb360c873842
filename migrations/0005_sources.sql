-- Which source and which archive each record is about, and what a restore or a purge needs to know of a row.
-- It only adds tables, so it needs no ALTER privilege. All times are UTC. Every statement is safe to run again.

-- A source's schema on one server, as it was reached at one address.
CREATE TABLE IF NOT EXISTS rowferry_source (
  server_id CHAR(16) NOT NULL PRIMARY KEY,
  -- Shared by all addresses of a server, and by its successors
  source_id CHAR(16) NOT NULL,
  source_schema VARCHAR(64) NOT NULL,
  -- What the server says of itself. Empty where that is not known
  server VARCHAR(400) NOT NULL,
  address VARCHAR(400) NOT NULL,
  -- For a socket or a loopback address: the machine on which it leads to this server
  client_host VARCHAR(255) NOT NULL,
  is_read_only BOOLEAN NOT NULL,
  first_seen_at DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
  KEY by_schema (source_schema, first_seen_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- A batch is about what its pass is about.
CREATE TABLE IF NOT EXISTS rowferry_binding (
  -- run, pass, plan or validation
  kind VARCHAR(16) NOT NULL,
  record_id BIGINT NOT NULL,
  -- NULL for a record from before this table, until a config that has its job opens it
  server_id CHAR(16),
  -- Empty for the schema of the tracking tables, whatever its name is by now
  archive_schema VARCHAR(64) NOT NULL,
  -- sha256, count or none: the least that a run may use
  verification VARCHAR(16) NOT NULL,
  PRIMARY KEY (kind, record_id),
  KEY by_server (server_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The root keys of a pass whose filter reads other rows, as in rowferry_plan_roots. An empty part ends the list.
CREATE TABLE IF NOT EXISTS rowferry_pass_roots (
  pass_id BIGINT NOT NULL,
  part INT UNSIGNED NOT NULL,
  preceding_roots BIGINT UNSIGNED NOT NULL,
  roots MEDIUMBLOB NOT NULL,
  PRIMARY KEY (pass_id, part)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The least and the greatest key that a batch has in rowferry_batch_keys for a table. They narrow the search for a row.
CREATE TABLE IF NOT EXISTS rowferry_batch_span (
  batch_id BIGINT NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  key_low VARBINARY(40) NOT NULL,
  key_high VARBINARY(40) NOT NULL,
  PRIMARY KEY (batch_id, table_name),
  KEY by_key (table_name, key_high, key_low)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Rows that were moved from an archive table to TABLE__versions, where _rowferry_version is this id.
CREATE TABLE IF NOT EXISTS rowferry_version (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  batch_id BIGINT NOT NULL,
  -- As in rowferry_binding
  archive_schema VARCHAR(64) NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  -- The last id in rowferry_batch_keys at that time: the copies that were moved are those listed up to there
  after_part BIGINT NOT NULL,
  key_low VARBINARY(40) NOT NULL,
  key_high VARBINARY(40) NOT NULL,
  -- The keys, as in rowferry_batch_keys
  packed MEDIUMBLOB NOT NULL,
  KEY by_key (table_name, key_high, key_low),
  KEY by_part (after_part)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The rows that a purge's plan showed as having no identical copy, for the tables in which other rows had one.
CREATE TABLE IF NOT EXISTS rowferry_plan_uncopied (
  plan_id BIGINT NOT NULL,
  table_name VARCHAR(64) NOT NULL,
  -- A key of 40 bytes or more is stored as its first 8 bytes and its SHA-256
  row_key VARBINARY(40) NOT NULL,
  PRIMARY KEY (plan_id, table_name, row_key)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

INSERT IGNORE INTO rowferry_batch_span
SELECT DISTINCT batch_id, table_name, X'', REPEAT(X'FF', 40) FROM rowferry_batch_keys;

-- @archive is the archive of the config that migrates, in the form of archive_schema. If it is the schema of the
-- tracking tables, the latest pass wrote there too, under the name that the schema had then.
INSERT IGNORE INTO rowferry_binding
SELECT 'pass', p.id, NULL,
  IF(CAST(p.archive_schema AS BINARY) = CAST(DATABASE() AS BINARY)
    OR LENGTH(@archive) = 0 AND p.archive_schema = (SELECT l.archive_schema FROM rowferry_pass l ORDER BY l.id DESC LIMIT 1),
    '', p.archive_schema),
  'none'
FROM rowferry_pass p;

INSERT IGNORE INTO rowferry_binding
SELECT 'run', r.id, NULL, IFNULL(b.archive_schema, CAST(@archive AS CHAR) COLLATE utf8mb4_bin), 'none'
FROM rowferry_run r LEFT JOIN rowferry_binding b ON b.kind = 'pass' AND b.record_id = r.pass_id;

-- A plan's statements showed its reviewers how it verifies.
INSERT IGNORE INTO rowferry_binding
SELECT 'plan', id, NULL, @archive,
  CASE WHEN contents LIKE '%/* verifies by sha256 */%' THEN 'sha256'
    WHEN contents LIKE '%/* verifies by count */%' THEN 'count' ELSE 'none' END
FROM rowferry_plan;
