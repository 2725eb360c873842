-- The rows that were in the source when release a1244b2 last ran.

INSERT INTO orders VALUES
  (2, 'open', 20.50, '2020-01-03 12:00:00'),
  (10, 'closed', 102.50, '2020-01-11 12:00:00'),
  (11, 'closed', 112.75, '2020-01-12 12:00:00'),
  (12, 'closed', 123.00, '2020-01-13 12:00:00'),
  (13, 'closed', 133.25, '2020-01-14 12:00:00'),
  (14, 'closed', 143.50, '2020-01-15 12:00:00'),
  (15, 'closed', 153.75, '2020-01-16 12:00:00'),
  (16, 'open', 164.00, '2020-01-17 12:00:00'),
  (17, 'open', 174.25, '2020-01-18 12:00:00'),
  (18, 'open', 184.50, '2020-01-19 12:00:00');
INSERT INTO items VALUES
  (20, 2, 'sku é20'),
  (21, 2, 'sku é21'),
  (100, 10, 'sku é100'),
  (101, 10, 'sku é101'),
  (110, 11, 'sku é110'),
  (111, 11, 'sku é111'),
  (120, 12, 'sku é120'),
  (121, 12, 'sku é121'),
  (130, 13, 'sku é130'),
  (131, 13, 'sku é131'),
  (140, 14, 'sku é140'),
  (141, 14, 'sku é141'),
  (150, 15, 'sku é150'),
  (151, 15, 'sku é151'),
  (160, 16, 'sku é160'),
  (161, 16, 'sku é161'),
  (170, 17, 'sku é170'),
  (171, 17, 'sku é171'),
  (180, 18, 'sku é180'),
  (181, 18, 'sku é181');
INSERT INTO invoices VALUES
  (7, 'open'),
  (8, 'open');
INSERT INTO visits VALUES
  (1, 'closed'),
  (2, 'closed'),
  (3, 'closed'),
  (4, 'closed'),
  (5, 'closed'),
  (6, 'closed'),
  (7, 'open'),
  (8, 'open');
INSERT INTO tickets VALUES
  (1, 'closed'),
  (2, 'closed'),
  (3, 'closed'),
  (4, 'closed'),
  (5, 'closed'),
  (6, 'closed'),
  (7, 'open'),
  (8, 'open');
