-- @roots documents, two in three with an attachment; the older half is selected.
INSERT INTO documents
SELECT n, CONCAT('Report ', MD5(n)), CRC32(n) % 500, REPEAT(CONCAT('Résumé of ', SHA2(n, 224), '. '), 30 + CRC32(n) % 120),
       IF(n * 2 <= @roots, TIMESTAMP '2015-01-01 00:00:00', TIMESTAMP '2021-01-01 00:00:00') + INTERVAL n MINUTE
FROM numbers ORDER BY n;

INSERT INTO attachments (document_id, name, content)
SELECT n, CONCAT(MD5(n), '.pdf'), REPEAT(UNHEX(SHA2(n, 512)), 1 + CRC32(n + 1) % 1000) FROM numbers WHERE n % 3 ORDER BY n;

DROP TABLE numbers;
