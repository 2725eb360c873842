-- Rows of 40 MB, to show what the largest row costs in memory.
CREATE TABLE videos (
  id BIGINT NOT NULL PRIMARY KEY,
  content LONGBLOB NOT NULL,
  uploaded_at DATETIME NOT NULL
);
