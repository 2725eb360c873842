-- A filter that no index helps, and that takes one row in fifty from a large table.
CREATE TABLE requests (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  account_id INT NOT NULL,
  status SMALLINT NOT NULL,
  path VARCHAR(120) NOT NULL,
  made_at DATETIME NOT NULL
) DEFAULT CHARSET = utf8mb4;
