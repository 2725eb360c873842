-- Wide rows with blobs: documents of 2 to 10 KB, with attachments of up to 64 KB.
CREATE TABLE documents (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  title VARCHAR(200) NOT NULL,
  author_id INT NOT NULL,
  body MEDIUMTEXT NOT NULL,
  written_at DATETIME NOT NULL,
  KEY (written_at)
) DEFAULT CHARSET = utf8mb4;

CREATE TABLE attachments (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  document_id BIGINT NOT NULL,
  name VARCHAR(100) NOT NULL,
  content MEDIUMBLOB NOT NULL,
  FOREIGN KEY (document_id) REFERENCES documents (id)
) DEFAULT CHARSET = utf8mb4;
