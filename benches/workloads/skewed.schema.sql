-- Random keys, so that no two rows of a batch lie together, and families of very different sizes.
CREATE TABLE threads (
  id BINARY(16) NOT NULL PRIMARY KEY,
  subject VARCHAR(120) NOT NULL,
  closed_at DATETIME
) DEFAULT CHARSET = utf8mb4;

CREATE TABLE messages (
  id BINARY(16) NOT NULL PRIMARY KEY,
  thread_id BINARY(16) NOT NULL,
  sender_id INT NOT NULL,
  body VARCHAR(255) NOT NULL,
  sent_at DATETIME(3) NOT NULL,
  FOREIGN KEY (thread_id) REFERENCES threads (id)
) DEFAULT CHARSET = utf8mb4;
