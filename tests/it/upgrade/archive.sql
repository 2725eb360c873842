-- What release a1244b2 wrote to its archive and its tracking tables, on MariaDB. Never bring this up to date.
--
-- The names of the host and of the terminal's user have been changed. The test replaces the words in capitals, such as
-- SOURCE_SCHEMA, with the names, identities and table digest that the release would have recorded on the test's servers.
-- The statements at the end do the same for the values that depend on those names or on the time.

INSERT INTO orders VALUES
  (1, 'closed', 10.25, '2020-01-02 12:00:00'),
  (3, 'closed', 30.75, '2020-01-04 12:00:00'),
  (4, 'closed', 41.00, '2020-01-05 12:00:00'),
  (5, 'closed', 51.25, '2020-01-06 12:00:00'),
  (6, 'closed', 61.50, '2020-01-07 12:00:00'),
  (7, 'closed', 71.75, '2020-01-08 12:00:00'),
  (8, 'closed', 82.00, '2020-01-09 12:00:00'),
  (9, 'closed', 92.25, '2020-01-10 12:00:00'),
  (10, 'closed', 102.50, '2020-01-11 12:00:00'),
  (11, 'closed', 112.75, '2020-01-12 12:00:00'),
  (12, 'closed', 123.00, '2020-01-13 12:00:00');
INSERT INTO items VALUES
  (10, 1, 'sku é10'),
  (11, 1, 'sku é11'),
  (30, 3, 'sku é30'),
  (31, 3, 'sku é31'),
  (40, 4, 'sku é40'),
  (41, 4, 'sku é41'),
  (50, 5, 'sku é50'),
  (51, 5, 'sku é51'),
  (60, 6, 'sku é60'),
  (61, 6, 'sku é61'),
  (70, 7, 'sku é70'),
  (71, 7, 'sku é71'),
  (80, 8, 'sku é80'),
  (81, 8, 'sku é81'),
  (90, 9, 'sku é90'),
  (91, 9, 'sku é91'),
  (100, 10, 'sku é100'),
  (101, 10, 'sku é101'),
  (110, 11, 'sku é110'),
  (111, 11, 'sku é111'),
  (120, 12, 'sku é120'),
  (121, 12, 'sku é121');
INSERT INTO invoices VALUES
  (1, 'closed'),
  (2, 'closed'),
  (3, 'closed'),
  (4, 'closed'),
  (5, 'closed'),
  (6, 'closed');
INSERT INTO visits VALUES
  (1, 'closed'),
  (2, 'closed'),
  (3, 'closed'),
  (4, 'closed'),
  (5, 'closed'),
  (6, 'closed');
INSERT INTO archiver_job VALUES
  (1, 'orders', 'orders', 'archive', '9', 1, '2027-01-02 17:28:03', '2027-01-02 17:28:05', '2027-01-02 17:28:04'),
  (2, 'visits', 'visits', 'copy-only', '6', 0, '2027-01-02 17:28:04', '2027-01-02 17:28:04', '2027-01-02 17:28:04'),
  (3, 'invoices', 'invoices', 'archive', '3', 1, '2027-01-02 17:28:05', '2027-01-02 17:28:05', '2027-01-02 17:28:05');
INSERT INTO rowferry_audit_log VALUES
  (1, '2027-01-02 17:28:06.612', 'someone', 'terminal', 'user.add', 'user operator', 'as operator'),
  (2, '2027-01-02 17:28:06.770', 'someone', 'terminal', 'user.add', 'user reviewer', 'as reviewer'),
  (3, '2027-01-02 17:28:06.841', 'someone', 'terminal', 'token.add', 'user operator', 'token 1'),
  (4, '2027-01-02 17:28:06.946', 'someone', 'terminal', 'token.add', 'user reviewer', 'token 2'),
  (5, '2027-01-02 17:28:07.679', 'config', 'dashboard', 'rule.record', 'table SOURCE_SCHEMA.tickets', 'from job tickets: purge_approvals 1, archive_approvals 1'),
  (6, '2027-01-02 17:28:07.920', 'operator', 'api', 'plan.propose', 'plan 1', 'archive of tickets'),
  (7, '2027-01-02 17:28:08.366', 'reviewer', 'api', 'plan.approve', 'plan 1', '');
INSERT INTO rowferry_batch VALUES
  (1, 1, 1, 1, 'archive', 2, '1', '3', X'3030303030303030303030303030303030303031', X'3030303030303030303030303030303030303033', 3, 9, 188, '238cacf83177bb19a048c6710d2679fc96c6816c3d48aaf5a24381572a2af14e', '{"discover":21,"copy":7,"verify":20,"delete":12,"locked":60}', '2027-01-02 17:28:03.453', '2027-01-02 17:28:03.522', '[{"table":"orders","rows":3,"found":0,"bytes":104,"digest":"f7ece17269bac5bf308a01e0d71946c90af3ecb92b340f039f372cec8d83a916","layout":"2c17317a7eaee879"},{"table":"items","rows":6,"found":0,"bytes":84,"digest":"13ea2214838bb8ecd15e8eaf2c1dae93bd72fb7bd0b60053ba77b19b0f2c9f5c","layout":"a43df730e819e907"}]', '["1","2","3"]'),
  (2, 1, 1, 1, 'archive', 2, '4', '6', X'3030303030303030303030303030303030303034', X'3030303030303030303030303030303030303036', 3, 9, 185, 'd35c60d8085e2d8609eed5651910e9d863f77c55d248e85fc6371bafeaa64770', '{"discover":14,"copy":4,"verify":9,"delete":4,"locked":32}', '2027-01-02 17:28:03.547', '2027-01-02 17:28:03.588', '[{"table":"orders","rows":3,"found":0,"bytes":101,"digest":"f73186dee53678638b2748ea7ce7056616c3355649f05213471dd7bec24644d5","layout":"2c17317a7eaee879"},{"table":"items","rows":6,"found":0,"bytes":84,"digest":"3dd6a13580fd84a316e217c42e0e33afa9e56f9b63d5b6e15a5840531497867f","layout":"a43df730e819e907"}]', '["4","5","6"]'),
  (3, 1, 2, 2, 'restore', 2, '2', '2', X'3030303030303030303030303030303030303032', X'3030303030303030303030303030303030303032', 1, 3, 62, '2b744e4c1a85a7309fedb5dd5c2505c5ff6e49e5fc6b672ac5337ff570f7a2b7', '{"discover":14,"copy":13,"verify":16,"delete":6,"locked":49}', '2027-01-02 17:28:04.012', '2027-01-02 17:28:04.074', '[{"table":"orders","rows":1,"found":0,"bytes":34,"digest":"12b79030c3df89ccf89eade832697a44f16354f6b64b0c7a51875a50e8166ce8","layout":"2c17317a7eaee879"},{"table":"items","rows":2,"found":0,"bytes":28,"digest":"7488e038f0ad968f451a89830679e8bb2fd5b0dbbce59b98aa53e98e0a862a26","layout":"a43df730e819e907"}]', '["2"]'),
  (4, 2, 3, 3, 'copy-only', 2, '1', '3', X'3030303030303030303030303030303030303031', X'3030303030303030303030303030303030303033', 3, 3, 27, 'cc81f8105de0be213f35f7d3a5ed12e4e62469dcf2ceb6c9b448e970e164ea32', '{"discover":14,"copy":3,"verify":10,"delete":0,"locked":28}', '2027-01-02 17:28:04.458', '2027-01-02 17:28:04.491', '[{"table":"visits","rows":3,"found":0,"bytes":27,"digest":"bef8aa6d1ee4508f20809afadb0f4f62068ac0a132054186422a609743059a88","layout":"f7eb1e373364be63"}]', '["1","2","3"]'),
  (5, 2, 3, 3, 'copy-only', 2, '4', '6', X'3030303030303030303030303030303030303034', X'3030303030303030303030303030303030303036', 3, 3, 27, 'b3610f63457329f5bf5d9f1135c36d70f7b1b746181bdc58ce1733c8dc9a4987', '{"discover":13,"copy":0,"verify":9,"delete":4,"locked":26}', '2027-01-02 17:28:04.504', '2027-01-02 17:28:04.534', '[{"table":"visits","rows":3,"found":0,"bytes":27,"digest":"a3ab1980b03089191fb9e35194cd5bb3a3785c0e0ed0285820115b4d8c163ab2","layout":"f7eb1e373364be63"}]', '["4","5","6"]'),
  (6, 1, 4, 4, 'archive', 2, '7', '9', X'3030303030303030303030303030303030303037', X'3030303030303030303030303030303030303039', 3, 9, 186, '127b756022323cfc1415025a334c022fb3211bc03c2a4d7cda1536a5be3a766a', '{"discover":35,"copy":4,"verify":14,"delete":16,"locked":70}', '2027-01-02 17:28:05.029', '2027-01-02 17:28:05.105', '[{"table":"orders","rows":3,"found":0,"bytes":102,"digest":"3a937f7b242bfe235db7b51ad3d162b42c1ab40b498c3691c4c4dd8ee9b05d8d","layout":"2c17317a7eaee879"},{"table":"items","rows":6,"found":0,"bytes":84,"digest":"988386162aa32fa671604965a06651aa2385b9bb6771fdc552c8296dec505296","layout":"a43df730e819e907"}]', '["7","8","9"]'),
  (7, 1, 4, 4, 'archive', 1, '10', '12', X'3030303030303030303030303030303030303130', X'3030303030303030303030303030303030303132', 3, 9, 209, '48265b88d4aa81e4b47a5af6b98b678ab0294651a9af2fe15af54bf6dd229133', NULL, '2027-01-02 17:28:05.134', NULL, '[{"table":"orders","rows":3,"found":0,"bytes":107,"digest":"9a19b83222f0da128945a525e5814eaa076e6c0476e4da5ff546bd9797ba1cdf","layout":"2c17317a7eaee879"},{"table":"items","rows":6,"found":0,"bytes":102,"digest":"3e4ddd9d1b725773dd445a9721dfea2e031884c1e3caff205c3563ca9a7a53bc","layout":"a43df730e819e907"}]', '["10","11","12"]'),
  (8, 3, 5, 5, 'archive', 2, '1', '3', X'3030303030303030303030303030303030303031', X'3030303030303030303030303030303030303033', 3, 3, 27, 'cc81f8105de0be213f35f7d3a5ed12e4e62469dcf2ceb6c9b448e970e164ea32', '{"discover":10,"copy":1,"verify":9,"delete":3,"locked":23}', '2027-01-02 17:28:05.840', '2027-01-02 17:28:05.868', '[{"table":"invoices","rows":3,"found":0,"bytes":27,"digest":"bef8aa6d1ee4508f20809afadb0f4f62068ac0a132054186422a609743059a88","layout":"4a2ec1869ca61d55"}]', '["1","2","3"]'),
  (9, 3, 5, 5, 'archive', 1, '4', '6', X'3030303030303030303030303030303030303034', X'3030303030303030303030303030303030303036', 3, 3, 27, 'b3610f63457329f5bf5d9f1135c36d70f7b1b746181bdc58ce1733c8dc9a4987', NULL, '2027-01-02 17:28:05.886', NULL, '[{"table":"invoices","rows":3,"found":0,"bytes":27,"digest":"a3ab1980b03089191fb9e35194cd5bb3a3785c0e0ed0285820115b4d8c163ab2","layout":"4a2ec1869ca61d55"}]', '["4","5","6"]');
INSERT INTO rowferry_batch_keys VALUES
  (1, 1, 'orders', 0, X'000302312EC3E27D01023212B79030010233B6716EC4'),
  (2, 1, 'items', 0, X'0004033130510C78EF020231072A14E60103323030D24E4D02023143B691EB0103333042FE27B4020231042C8C51'),
  (3, 2, 'orders', 0, X'0003023425F237260102358D0764310102364437EB87'),
  (4, 2, 'items', 0, X'00040334308EA07816020231A49AFAFD010335303513A9CD020231E9AA1E4A01033630A573F4C502023146697142'),
  (5, 3, 'orders', 0, X'0003023212B79030'),
  (6, 3, 'items', 0, X'000403323030D24E4D02023143B691EB'),
  (7, 4, 'visits', 0, X'0003023182DF27200102328551FF70010233B6C783DC'),
  (8, 5, 'visits', 0, X'000302345DD25D710102353A491FE20102360B8F9C2C'),
  (9, 6, 'orders', 0, X'0003023715796E5A010238C07EF972010239649B17AE'),
  (10, 6, 'items', 0, X'0004033730D7649FF902023198DAFA1601033830E59640E00202311DD74C4201033930B02CC1A102023174A99D41'),
  (11, 7, 'orders', 0, X'00040331305AD600740202317F5A544F020232BFE9636D'),
  (12, 7, 'items', 0, X'000504313030A146068D030231AC6C46BC02033130818FFCF8030231C5615BFB02033230FE62FD66030231AB4739F7'),
  (13, 8, 'invoices', 0, X'0003023182DF27200102328551FF70010233B6C783DC'),
  (14, 9, 'invoices', 0, X'000302345DD25D710102353A491FE20102360B8F9C2C');
INSERT INTO rowferry_credential VALUES
  (1, 'token', 1, 'd2b45622f795aa84384d15c2d6c7818af3ea9983fa5318b091bfd4bf8993c9c0', '', '2027-01-02 17:28:06.839', '2027-01-02 17:28:07.294', NULL),
  (2, 'token', 2, 'e9a35cad56370202d6a54235ba9a3be54a681b7e38c65da253205d3f4d983bef', '', '2027-01-02 17:28:06.939', '2027-01-02 17:28:08.337', NULL),
  (3, 'setup', NULL, 'e2f9c4b9ee8c8bac91b1db4267332c42cf337f4d09b1c1a38a31e77c5dfc2231', '', '2027-01-02 17:28:07.025', NULL, '2027-01-03 17:28:07.025'),
  (4, 'setup', NULL, '360f78513710a81364f672ef33191ffee61b8e63a97ced10d898a70c4df48019', '', '2027-01-02 17:28:07.686', NULL, '2027-01-03 17:28:07.686');
INSERT INTO rowferry_event VALUES
  (1, 1, 1, 'started', 'Started pass 1: archive of orders', '2027-01-02 17:28:03.552'),
  (2, 1, 1, 'done', 'Done: 18 rows of 6 roots', '2027-01-02 17:28:03.604'),
  (3, 1, 2, 'started', 'Started pass 2: restore of orders', '2027-01-02 17:28:04.106'),
  (4, 1, 2, 'done', 'Done: 3 rows of 1 root', '2027-01-02 17:28:04.107'),
  (5, 2, 3, 'started', 'Started pass 3: copy-only of visits', '2027-01-02 17:28:04.559'),
  (6, 2, 3, 'done', 'Done: 6 rows of 6 roots', '2027-01-02 17:28:04.561'),
  (7, 1, 4, 'started', 'Started pass 4: archive of orders', '2027-01-02 17:28:05.108'),
  (8, 3, 5, 'started', 'Started pass 5: archive of invoices', '2027-01-02 17:28:05.971');
INSERT INTO rowferry_layout VALUES
  ('2c17317a7eaee879', '{"table":"orders","fields":[{"name":"id","kind":"integer"},{"name":"status","kind":"text","charset":"utf8mb4"},{"name":"total","kind":"decimal"},{"name":"placed_at","kind":"date"}],"key_width":1}'),
  ('4a2ec1869ca61d55', '{"table":"invoices","fields":[{"name":"id","kind":"integer"},{"name":"status","kind":"text","charset":"utf8mb4"}],"key_width":1}'),
  ('a43df730e819e907', '{"table":"items","fields":[{"name":"id","kind":"integer"},{"name":"order_id","kind":"integer"},{"name":"sku","kind":"text","charset":"utf8mb4"}],"key_width":1}'),
  ('f7eb1e373364be63', '{"table":"visits","fields":[{"name":"id","kind":"integer"},{"name":"status","kind":"text","charset":"utf8mb4"}],"key_width":1}');
INSERT INTO rowferry_migration VALUES
  (1, '2027-01-02 17:28:03'),
  (2, '2027-01-02 17:28:03'),
  (3, '2027-01-02 17:28:03'),
  (4, '2027-01-02 17:28:03');
INSERT INTO rowferry_pass VALUES
  (1, 1, 'archive', '{"root_table":"orders","primary_key":["id"],"where":"status = ''closed''","relations":[{"table":"items","primary_key":["id"],"foreign_key":["order_id"],"references":null,"match":{},"action":"move","dependency_type":"1-N","relations":[]}]}', 'e6341444195a8e152c78c4fb3ffef2b52c8a2a73d8ed0d4e9e25593b60cbef63', 1798910883364955, 'ARCHIVE_SCHEMA', '6', '2027-01-02 17:28:03.376', '2027-01-02 17:28:03.599'),
  (2, 1, 'restore', '{"root_table":"orders","primary_key":["id"],"where":"status = ''closed''","relations":[{"table":"items","primary_key":["id"],"foreign_key":["order_id"],"references":null,"match":{},"action":"move","dependency_type":"1-N","relations":[]}]}', '06ca7a20fa13d5ee6ed7ab563397e8ff4cff4618230268c571c10f1890355e17', 1798910883916441, 'ARCHIVE_SCHEMA', NULL, '2027-01-02 17:28:03.930', '2027-01-02 17:28:04.094'),
  (3, 2, 'copy-only', '{"root_table":"visits","primary_key":["id"],"where":"status = ''closed''","relations":[]}', 'cab0f5eaf3fd98ba29153e6dbae924aff75000f4251080c2fabae76e420284e3', 1798910884373301, 'ARCHIVE_SCHEMA', '6', '2027-01-02 17:28:04.383', '2027-01-02 17:28:04.555'),
  (4, 1, 'archive', '{"root_table":"orders","primary_key":["id"],"where":"status = ''closed''","relations":[{"table":"items","primary_key":["id"],"foreign_key":["order_id"],"references":null,"match":{},"action":"move","dependency_type":"1-N","relations":[]}]}', 'e6341444195a8e152c78c4fb3ffef2b52c8a2a73d8ed0d4e9e25593b60cbef63', 1798910884902547, 'ARCHIVE_SCHEMA', '9', '2027-01-02 17:28:04.931', NULL),
  (5, 3, 'archive', '{"root_table":"invoices","primary_key":["id"],"where":"status = ''closed''","relations":[]}', 'cbbd08c58a39df2c95577a5c2682abc586c59ab8f780efd66e977ab016378400', 1798910885743690, 'ARCHIVE_SCHEMA', '3', '2027-01-02 17:28:05.754', NULL);
INSERT INTO rowferry_plan VALUES
  (1, 'tickets', 'a961712ff2de29845c2c91a699a821a1d39ecf3c55c2241effbebf385e2eb760', 'archive', 0, 'operator', 'api', NULL, 'approved', NULL, 1, '[{"by":"reviewer","at":"2027-01-02T17:28:08.36Z"}]', '3596766d4a72db6c95f6cd7b64a12f2f', '2027-01-02 17:28:07.972', 6, 6, 1, 0, 1798910888167328, '[{"table":"tickets","rows":6,"bytes":42,"copies":null,"total":8,"total_is_estimate":false}]', '{"source":{"address":"SOURCE_ADDRESS","server":"SOURCE_SERVER","schema":"SOURCE_SCHEMA","tables":{"tickets":"TICKETS_DIGEST"}},"destination":{"address":"DESTINATION_ADDRESS","server":"DESTINATION_SERVER","schema":"ARCHIVE_SCHEMA","tables":{"tickets":"TICKETS_DIGEST"}}}', '{"definition":{"root_table":"tickets","primary_key":["id"],"where":"status = ''closed''","relations":[]},"findings":[],"held":[],"pulled":[],"largest_families":[],"samples":["1","2","3","4","5","6"],"statements":[{"server":"source","sql":"BEGIN"},{"server":"source","sql":"SELECT … FROM `tickets` FORCE INDEX (`PRIMARY`) WHERE `id` IN (…) AND (status = ''closed''\\n) AND (`status` IS NULL OR TRUE) FOR UPDATE"},{"server":"destination","sql":"BEGIN"},{"server":"destination","sql":"INSERT INTO `tickets` (…) VALUES …"},{"server":"destination","sql":"SELECT … FROM `tickets` WHERE `id` IN (…) /* verifies by sha256 */"},{"server":"destination","sql":"COMMIT"},{"server":"source","sql":"DELETE `tickets` FROM `tickets` FORCE INDEX (`PRIMARY`) WHERE `id` IN (…) AND (`status` IS NULL OR TRUE)"},{"server":"source","sql":"COMMIT"}],"expected_duration":{"ms":1000,"ground":"a guess, with no long run of this job to go by"},"root_layout":{"table":"tickets","fields":[{"name":"id","kind":"integer"},{"name":"status","kind":"text","charset":"utf8mb4"}],"key_width":1}}', '2027-01-02 17:28:08.231', '2027-01-02 17:28:07.918', '2027-01-09 17:28:08.231', NULL);
INSERT INTO rowferry_plan_remark VALUES
  (1, 1, 'approval', 'reviewer', '', '2027-01-02 17:28:08.365');
INSERT INTO rowferry_plan_roots VALUES
  (1, 0, 0, X'0A2231220A2232220A2233220A2234220A2235220A2236220A');
INSERT INTO rowferry_review_rule VALUES
  (1, 'SOURCE_SCHEMA', 'tickets', 'tickets', 'SOURCE_SERVER', 'tickets', 1, 1, 604800000, '2027-01-02 17:28:07.675');
INSERT INTO rowferry_run VALUES
  (1, 1, 1, NULL, 'archive', 'done', 'terminal', 'someone', NULL, '5a4c8b5d3a6213f47674f865b459d4231bccc273fffbb0e5fbeb0794de42e311', '{"force_triggers":false,"skip_verify":false,"skip_preflight":false,"restore":null}', 'run', NULL, NULL, 0, 0, '{"roots_total":6,"roots_done":6,"roots_moved":6,"roots_held":0,"batches":2,"rows":18,"bytes":373,"elapsed_ms":221,"rows_per_second":86.5,"seconds_left":null,"tables":[{"table":"orders","copied":6,"found":0,"verified":6,"deleted":6},{"table":"items","copied":12,"found":0,"verified":12,"deleted":12}]}', 'worker', 1933, '91fba385481ff4c488e6fa2c283a97e7', '2027-01-02 17:28:03.257', '2027-01-02 17:28:03.281', '2027-01-02 17:28:03.281', '2027-01-02 17:28:03.606'),
  (2, 1, 2, NULL, 'restore', 'done', 'terminal', 'someone', NULL, '5a4c8b5d3a6213f47674f865b459d4231bccc273fffbb0e5fbeb0794de42e311', '{"force_triggers":false,"skip_verify":false,"skip_preflight":false,"restore":{"keys":["2"]}}', 'run', NULL, NULL, 0, 0, '{"roots_total":1,"roots_done":1,"roots_moved":1,"roots_held":0,"batches":1,"rows":3,"bytes":62,"elapsed_ms":162,"rows_per_second":21.9,"seconds_left":null,"tables":[{"table":"orders","copied":1,"found":0,"verified":1,"deleted":1},{"table":"items","copied":2,"found":0,"verified":2,"deleted":2}]}', 'worker', 1966, '36dde0f9b8a74ee7b50ab13d528acbf4', '2027-01-02 17:28:03.855', '2027-01-02 17:28:03.867', '2027-01-02 17:28:03.867', '2027-01-02 17:28:04.109'),
  (3, 2, 3, NULL, 'copy-only', 'done', 'terminal', 'someone', NULL, '3cca618f7158d8b87a6b5781e6f4e2930ca6465255beea4abfc05b610584617a', '{"force_triggers":false,"skip_verify":false,"skip_preflight":false,"restore":null}', 'run', NULL, NULL, 0, 0, '{"roots_total":6,"roots_done":6,"roots_moved":6,"roots_held":0,"batches":2,"rows":6,"bytes":54,"elapsed_ms":162,"rows_per_second":43.7,"seconds_left":null,"tables":[{"table":"visits","copied":6,"found":0,"verified":6,"deleted":0}]}', 'worker', 1998, '0405bd28a26949fc3d62d2964ae7d0e8', '2027-01-02 17:28:04.323', '2027-01-02 17:28:04.340', '2027-01-02 17:28:04.340', '2027-01-02 17:28:04.565'),
  (4, 1, 4, NULL, 'archive', 'running', 'terminal', 'someone', NULL, '5a4c8b5d3a6213f47674f865b459d4231bccc273fffbb0e5fbeb0794de42e311', '{"force_triggers":true,"skip_verify":false,"skip_preflight":false,"restore":null}', 'run', NULL, NULL, NULL, 0, '{"roots_total":9,"roots_done":3,"roots_moved":3,"roots_held":0,"batches":1,"rows":9,"bytes":186,"elapsed_ms":164,"rows_per_second":54.6,"seconds_left":1,"tables":[{"table":"orders","copied":3,"found":0,"verified":3,"deleted":3},{"table":"items","copied":6,"found":0,"verified":6,"deleted":6}]}', 'worker', 2011, '2f1f580d53bf7e346098f2e426258d28', '2027-01-02 17:28:04.813', '2027-01-02 17:28:04.824', '2027-01-02 17:28:04.824', NULL),
  (5, 3, 5, NULL, 'archive', 'running', 'terminal', 'someone', NULL, '8b16da293371a19373f9cc5536d26ca8a00be92e4d8539943fb1a581c8417a61', '{"force_triggers":true,"skip_verify":false,"skip_preflight":false,"restore":null}', 'run', NULL, NULL, NULL, 0, '{"roots_total":6,"roots_done":3,"roots_moved":3,"roots_held":0,"batches":1,"rows":3,"bytes":27,"elapsed_ms":111,"rows_per_second":26.9,"seconds_left":1,"tables":[{"table":"invoices","copied":3,"found":0,"verified":3,"deleted":3}]}', 'worker', 2048, 'dd38e2a636f4850eee7959f7c99da749', '2027-01-02 17:28:05.674', '2027-01-02 17:28:05.691', '2027-01-02 17:28:05.691', NULL);
INSERT INTO rowferry_user VALUES
  (1, 'operator', 'operator', '$argon2id$v=19$m=19456,t=2,p=1$NNac9kc9gFicuVczHTEwTQ$n3ShikyyGzaoobaxeBV65FYPa/Nzuk0PDFeyVV6Irsg', 0, '2027-01-02 17:28:06.607'),
  (2, 'reviewer', 'reviewer', '$argon2id$v=19$m=19456,t=2,p=1$zpuV6cVWvaFy5v+hGD4ZvQ$jWesh+8q+pGpK5s2Zon25hFXEUa5ZqJYgoWJKh4RVGA', 0, '2027-01-02 17:28:06.760');

-- A pass's fingerprint covers the names of both schemas.
UPDATE rowferry_pass p JOIN rowferry_run r ON r.pass_id = p.id
SET p.fingerprint = SHA2(CONCAT('["', r.job_fingerprint, '","', r.mode, '",null,', IF(r.mode = 'restore', '{"keys":["2"]}', 'null'),
  ',["SOURCE_SCHEMA","ARCHIVE_SCHEMA"]]'), 256);

-- No clock may lie in the future, and the plan must not have expired.
UPDATE rowferry_pass SET clock = LEAST(clock, UNIX_TIMESTAMP() * 1000000);
UPDATE rowferry_plan SET clock = LEAST(clock, UNIX_TIMESTAMP() * 1000000), built_at = UTC_TIMESTAMP(),
  expires_at = UTC_TIMESTAMP() + INTERVAL 7 DAY;
