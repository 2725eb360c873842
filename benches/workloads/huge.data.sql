-- @roots videos; the older half is selected.
INSERT INTO videos
SELECT n, REPEAT(UNHEX(SHA2(n, 512)), 40 * 16384), IF(n * 2 <= @roots, TIMESTAMP '2015-01-01 00:00:00', TIMESTAMP '2021-01-01 00:00:00')
FROM numbers;

DROP TABLE numbers;
