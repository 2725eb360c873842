-- The tables of the source, which the archive has too.

CREATE TABLE orders (id BIGINT PRIMARY KEY, status VARCHAR(9), total DECIMAL(9, 2), placed_at DATETIME)
  ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE items (id BIGINT PRIMARY KEY, order_id BIGINT, sku VARCHAR(20), KEY (order_id))
  ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE invoices (id BIGINT PRIMARY KEY, status VARCHAR(9))
  ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE visits (id BIGINT PRIMARY KEY, status VARCHAR(9))
  ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE tickets (id BIGINT PRIMARY KEY, status VARCHAR(9))
  ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
