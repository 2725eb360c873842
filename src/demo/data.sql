-- Four years of orders, up to today. CRC32 replaces random numbers, so that every demo has the same rows.

CREATE TABLE digits (d INT PRIMARY KEY);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE numbers (n INT PRIMARY KEY);
INSERT INTO numbers SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d
FROM digits a, digits b, digits c, digits d, digits e WHERE e.d < 2 ORDER BY 1;

INSERT INTO customers
SELECT n, CONCAT('customer', n, '@example.com'), ELT(1 + CRC32(n) % 6, 'DE', 'FR', 'GB', 'JP', 'NL', 'US'),
  NOW() - INTERVAL 1461 + n % 400 DAY
FROM numbers WHERE n <= 2000;

INSERT INTO products
SELECT n, CONCAT('SKU-', 1000 + n),
  CONCAT(ELT(1 + n % 5, 'Linen', 'Oak', 'Enamel', 'Wool', 'Copper'), ' ',
    ELT(1 + n DIV 5 % 8, 'throw', 'tray', 'lamp', 'stool', 'basket', 'cafetière', 'planter', 'coaster set')),
  4.90 + CRC32(n) % 120
FROM numbers WHERE n <= 40;

INSERT INTO orders
SELECT n, 1 + CRC32(n) % 2000,
  CASE WHEN n % 23 = 0 THEN 'cancelled' WHEN n > 19960 THEN 'open' WHEN n > 19900 THEN 'paid' ELSE 'delivered' END, 0,
  ELT(n % 30, 'Leave it with a neighbour', 'It is a gift 🎁', 'Bitte an der Hintertür klingeln'),
  NOW() - INTERVAL (20000 - n) * 105 MINUTE
FROM numbers;

INSERT INTO order_items (order_id, product_id, quantity, price)
SELECT o.id, p.id, 1 + CRC32(o.id + d) % 3, p.price
FROM orders o STRAIGHT_JOIN digits ON d <= CRC32(o.id) % 4 STRAIGHT_JOIN products p ON p.id = 1 + CRC32(o.id * 7 + d) % 40;

UPDATE orders SET total = (SELECT SUM(quantity * price) FROM order_items WHERE order_id = orders.id);

INSERT INTO payments
SELECT id, id, total,
  JSON_OBJECT('method', ELT(1 + id % 3, 'card', 'transfer', 'wallet'), 'reference', LEFT(MD5(id), 12), 'fee', ROUND(total / 70, 2)),
  created_at + INTERVAL 40 SECOND
FROM orders WHERE status IN ('paid', 'delivered');

INSERT INTO disputes (payment_id, reason)
SELECT id, ELT(1 + id % 3, 'Not received', 'Charged twice', 'Damaged in transit') FROM payments WHERE id % 1700 = 0;

INSERT INTO shipments
SELECT id, id, ELT(1 + id % 3, 'post', 'courier', 'freight'), UPPER(RIGHT(MD5(id), 12)), DATE(created_at + INTERVAL 1 DAY)
FROM orders WHERE status = 'delivered';

INSERT INTO shipment_items
SELECT s.id, i.id, i.quantity * (1 + i.product_id) / 8 FROM order_items i JOIN shipments s ON s.order_id = i.order_id;

INSERT INTO tickets
SELECT n, 1 + CRC32(-n) % 2000, ELT(1 + n % 4, 'Where is my order?', 'Wrong colour', 'A copy of the invoice', 'Return request'),
  IF(n > 2950, NULL, NOW() - INTERVAL (3000 - n) * 700 MINUTE)
FROM numbers WHERE n <= 3000;

INSERT INTO messages
SELECT t.id * 5 + d, t.id, IF(d = 0, NULL, t.id * 5 + d - 1),
  ELT(1 + d, t.subject, 'Thank you, we are looking into it.', 'Is there any news?', 'It is sorted out now.', 'Thanks!')
FROM tickets t JOIN digits ON d <= 1 + CRC32(t.id) % 4 ORDER BY 1;

INSERT INTO attachments (message_id, file_name, content)
SELECT id, CONCAT('photo-', id, '.jpg'), REPEAT(UNHEX(MD5(id)), 100) FROM messages WHERE id % 35 = 0;

INSERT INTO stock_counts
SELECT CURDATE() - INTERVAL n DAY, p.id, CRC32(n * 41 + p.id) % 300 FROM numbers, products p WHERE n <= 400;

INSERT INTO sessions
SELECT UNHEX(MD5(n)), IF(n % 3, NULL, 1 + n % 2000), NOW() - INTERVAL (n - 200) * 20 MINUTE FROM numbers WHERE n <= 6000;

INSERT INTO page_views (session_token, path)
SELECT UNHEX(MD5(n)), IF(d = 0, '/', CONCAT('/products/', 1 + CRC32(n + d) % 40))
FROM numbers JOIN digits ON d <= CRC32(n) % 4 WHERE n <= 6000;

DROP TABLE digits, numbers;

ANALYZE TABLE customers, products, orders, order_items, payments, disputes, shipments, shipment_items, tickets, messages,
  attachments, stock_counts, sessions, page_views;
