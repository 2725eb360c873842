-- What lets several executors act as one. All times are UTC. Every statement is safe to run again.

CREATE TABLE IF NOT EXISTS rowferry_schedule (
  -- A digest of the job's name and its schedule: an edited schedule starts afresh
  id CHAR(32) NOT NULL PRIMARY KEY,
  job_name VARCHAR(255) NOT NULL,
  -- Every firing up to this time has been dealt with
  handled_until DATETIME NOT NULL,
  -- The last firing, and what came of it
  fired_at DATETIME,
  outcome TEXT,
  run_id BIGINT,
  KEY by_job (job_name, fired_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The executor that adds a row here is the one that sends the notification.
CREATE TABLE IF NOT EXISTS rowferry_notice (
  occasion VARCHAR(32) NOT NULL,
  -- A run's or a plan's id
  subject_id BIGINT NOT NULL,
  at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (occasion, subject_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
