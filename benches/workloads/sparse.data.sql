-- @roots requests.
INSERT INTO requests
SELECT n, CRC32(n) % 20000, IF(CRC32(MD5(n)) % 50 = 0, 410, 200), CONCAT('/files/', MD5(n)), TIMESTAMP '2015-01-01 00:00:00' + INTERVAL n SECOND
FROM numbers ORDER BY n;

DROP TABLE numbers;
