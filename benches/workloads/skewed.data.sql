-- @roots threads and eight times as many messages. Most threads have a few, and the largest has one in thirty-five.
-- Every other thread is selected.
INSERT INTO threads
SELECT UNHEX(MD5(n)), CONCAT('About ', SHA2(n, 224)), IF(n % 2, TIMESTAMP '2015-01-01 00:00:00' + INTERVAL n MINUTE, NULL) FROM numbers;

INSERT INTO messages
SELECT UNHEX(MD5(CONCAT(t.n, '/', k.n))), UNHEX(MD5(CAST(1 + FLOOR(@roots * POW(CRC32(SHA1(t.n * 8 + k.n)) / 4294967296, 3)) AS SIGNED))),
       CRC32(t.n + k.n) % 9000, CONCAT('Message ', SHA2(t.n * 8 + k.n, 256)), TIMESTAMP '2015-01-01 00:00:00' + INTERVAL t.n * 1000 MICROSECOND
FROM numbers t JOIN (SELECT n FROM numbers WHERE n <= 8) k;

DROP TABLE numbers;
