-- @roots accounts with about forty rows each. Nine in ten of the older half are selected.
INSERT INTO accounts
SELECT n, CONCAT('Account ', MD5(n)), IF(n * 2 <= @roots AND CRC32(n) % 10, DATE '2015-01-01', NULL) FROM numbers ORDER BY n;

CREATE TABLE filler (k INT, label VARCHAR(60), amount DECIMAL(10, 2), changed_at DATETIME)
SELECT n AS k, SHA1(n) AS label, n * 12.34 AS amount, TIMESTAMP '2015-01-01 00:00:00' + INTERVAL n DAY AS changed_at FROM numbers WHERE n <= 3;

INSERT INTO part_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM accounts p JOIN filler f ON k <= CRC32(p.id * 2) % 4 ORDER BY p.id;
INSERT INTO part_1_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_1 p JOIN filler f ON k <= CRC32(p.id * 3) % 3 ORDER BY p.id;
INSERT INTO part_1_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_1 p JOIN filler f ON k <= CRC32(p.id * 4) % 3 ORDER BY p.id;
INSERT INTO part_1_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_1 p JOIN filler f ON k <= CRC32(p.id * 5) % 3 ORDER BY p.id;
INSERT INTO part_1_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_1 p JOIN filler f ON k <= CRC32(p.id * 6) % 3 ORDER BY p.id;
INSERT INTO part_1_1_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_1_1 p JOIN filler f ON k <= CRC32(p.id * 7) % 3 ORDER BY p.id;
INSERT INTO part_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM accounts p JOIN filler f ON k <= CRC32(p.id * 8) % 4 ORDER BY p.id;
INSERT INTO part_2_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_2 p JOIN filler f ON k <= CRC32(p.id * 9) % 3 ORDER BY p.id;
INSERT INTO part_2_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_2 p JOIN filler f ON k <= CRC32(p.id * 10) % 3 ORDER BY p.id;
INSERT INTO part_2_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_2 p JOIN filler f ON k <= CRC32(p.id * 11) % 3 ORDER BY p.id;
INSERT INTO part_2_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_2 p JOIN filler f ON k <= CRC32(p.id * 12) % 3 ORDER BY p.id;
INSERT INTO part_2_1_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_2_1 p JOIN filler f ON k <= CRC32(p.id * 13) % 3 ORDER BY p.id;
INSERT INTO part_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM accounts p JOIN filler f ON k <= CRC32(p.id * 14) % 4 ORDER BY p.id;
INSERT INTO part_3_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_3 p JOIN filler f ON k <= CRC32(p.id * 15) % 3 ORDER BY p.id;
INSERT INTO part_3_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_3 p JOIN filler f ON k <= CRC32(p.id * 16) % 3 ORDER BY p.id;
INSERT INTO part_3_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_3 p JOIN filler f ON k <= CRC32(p.id * 17) % 3 ORDER BY p.id;
INSERT INTO part_3_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_3 p JOIN filler f ON k <= CRC32(p.id * 18) % 3 ORDER BY p.id;
INSERT INTO part_3_1_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_3_1 p JOIN filler f ON k <= CRC32(p.id * 19) % 3 ORDER BY p.id;
INSERT INTO part_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM accounts p JOIN filler f ON k <= CRC32(p.id * 20) % 4 ORDER BY p.id;
INSERT INTO part_4_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_4 p JOIN filler f ON k <= CRC32(p.id * 21) % 3 ORDER BY p.id;
INSERT INTO part_4_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_4 p JOIN filler f ON k <= CRC32(p.id * 22) % 3 ORDER BY p.id;
INSERT INTO part_4_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_4 p JOIN filler f ON k <= CRC32(p.id * 23) % 3 ORDER BY p.id;
INSERT INTO part_4_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_4 p JOIN filler f ON k <= CRC32(p.id * 24) % 3 ORDER BY p.id;
INSERT INTO part_4_1_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_4_1 p JOIN filler f ON k <= CRC32(p.id * 25) % 3 ORDER BY p.id;
INSERT INTO part_5 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM accounts p JOIN filler f ON k <= CRC32(p.id * 26) % 4 ORDER BY p.id;
INSERT INTO part_5_1 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_5 p JOIN filler f ON k <= CRC32(p.id * 27) % 3 ORDER BY p.id;
INSERT INTO part_5_2 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_5 p JOIN filler f ON k <= CRC32(p.id * 28) % 3 ORDER BY p.id;
INSERT INTO part_5_3 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_5 p JOIN filler f ON k <= CRC32(p.id * 29) % 3 ORDER BY p.id;
INSERT INTO part_5_4 SELECT NULL, p.id, f.label, f.amount, f.changed_at FROM part_5 p JOIN filler f ON k <= CRC32(p.id * 30) % 3 ORDER BY p.id;

DROP TABLE numbers, filler;
