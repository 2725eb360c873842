CREATE TABLE customers (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  email VARCHAR(120) NOT NULL UNIQUE,
  country CHAR(2) NOT NULL,
  created_at DATETIME NOT NULL
);

CREATE TABLE products (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  sku VARCHAR(16) NOT NULL UNIQUE,
  title VARCHAR(80) NOT NULL,
  price DECIMAL(8, 2) NOT NULL
);

CREATE TABLE orders (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  customer_id INT NOT NULL,
  status ENUM('open', 'paid', 'delivered', 'cancelled') NOT NULL,
  total DECIMAL(10, 2) NOT NULL,
  note VARCHAR(255),
  created_at DATETIME NOT NULL,
  KEY (created_at),
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE order_items (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  order_id BIGINT NOT NULL,
  product_id INT NOT NULL,
  quantity SMALLINT NOT NULL,
  price DECIMAL(8, 2) NOT NULL,
  FOREIGN KEY (order_id) REFERENCES orders (id),
  FOREIGN KEY (product_id) REFERENCES products (id)
);

CREATE TABLE payments (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  order_id BIGINT NOT NULL UNIQUE,
  amount DECIMAL(10, 2) NOT NULL,
  gateway JSON NOT NULL,
  paid_at TIMESTAMP(3) NOT NULL,
  FOREIGN KEY (order_id) REFERENCES orders (id)
);

CREATE TABLE disputes (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  payment_id BIGINT NOT NULL,
  reason VARCHAR(80) NOT NULL,
  FOREIGN KEY (payment_id) REFERENCES payments (id)
);

CREATE TABLE shipments (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  order_id BIGINT NOT NULL,
  carrier VARCHAR(20) NOT NULL,
  tracking_code CHAR(12) NOT NULL,
  shipped_on DATE NOT NULL,
  FOREIGN KEY (order_id) REFERENCES orders (id)
);

CREATE TABLE shipment_items (
  shipment_id BIGINT NOT NULL,
  order_item_id BIGINT NOT NULL,
  weight_kg DOUBLE NOT NULL,
  PRIMARY KEY (shipment_id, order_item_id),
  FOREIGN KEY (shipment_id) REFERENCES shipments (id),
  FOREIGN KEY (order_item_id) REFERENCES order_items (id)
);

CREATE TABLE tickets (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  customer_id INT NOT NULL,
  subject VARCHAR(120) NOT NULL,
  closed_at DATETIME,
  KEY (closed_at),
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE messages (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  ticket_id INT NOT NULL,
  reply_to INT,
  body TEXT NOT NULL,
  FOREIGN KEY (ticket_id) REFERENCES tickets (id),
  FOREIGN KEY (reply_to) REFERENCES messages (id)
);

CREATE TABLE attachments (
  id INT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  message_id INT NOT NULL,
  file_name VARCHAR(80) NOT NULL,
  content BLOB NOT NULL,
  FOREIGN KEY (message_id) REFERENCES messages (id)
);

CREATE TABLE stock_counts (
  counted_on DATE NOT NULL,
  product_id INT NOT NULL,
  on_hand INT NOT NULL,
  PRIMARY KEY (counted_on, product_id),
  FOREIGN KEY (product_id) REFERENCES products (id)
);

CREATE TABLE sessions (
  token BINARY(16) NOT NULL PRIMARY KEY,
  customer_id INT,
  expires_at DATETIME NOT NULL,
  KEY (expires_at),
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE page_views (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  session_token BINARY(16) NOT NULL,
  path VARCHAR(120) NOT NULL,
  FOREIGN KEY (session_token) REFERENCES sessions (token) ON DELETE CASCADE
);
