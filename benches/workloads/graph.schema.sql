-- A graph of 30 tables, four levels deep.
CREATE TABLE accounts (id BIGINT NOT NULL PRIMARY KEY, name VARCHAR(80) NOT NULL, closed_on DATE) DEFAULT CHARSET = utf8mb4;
CREATE TABLE part_1 (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  parent_id BIGINT NOT NULL,
  label VARCHAR(60) NOT NULL,
  amount DECIMAL(10, 2) NOT NULL,
  changed_at DATETIME NOT NULL,
  KEY (parent_id)
) DEFAULT CHARSET = utf8mb4;

CREATE TABLE part_1_1 LIKE part_1;
CREATE TABLE part_1_2 LIKE part_1;
CREATE TABLE part_1_3 LIKE part_1;
CREATE TABLE part_1_4 LIKE part_1;
CREATE TABLE part_1_1_1 LIKE part_1;
CREATE TABLE part_2 LIKE part_1;
CREATE TABLE part_2_1 LIKE part_1;
CREATE TABLE part_2_2 LIKE part_1;
CREATE TABLE part_2_3 LIKE part_1;
CREATE TABLE part_2_4 LIKE part_1;
CREATE TABLE part_2_1_1 LIKE part_1;
CREATE TABLE part_3 LIKE part_1;
CREATE TABLE part_3_1 LIKE part_1;
CREATE TABLE part_3_2 LIKE part_1;
CREATE TABLE part_3_3 LIKE part_1;
CREATE TABLE part_3_4 LIKE part_1;
CREATE TABLE part_3_1_1 LIKE part_1;
CREATE TABLE part_4 LIKE part_1;
CREATE TABLE part_4_1 LIKE part_1;
CREATE TABLE part_4_2 LIKE part_1;
CREATE TABLE part_4_3 LIKE part_1;
CREATE TABLE part_4_4 LIKE part_1;
CREATE TABLE part_4_1_1 LIKE part_1;
CREATE TABLE part_5 LIKE part_1;
CREATE TABLE part_5_1 LIKE part_1;
CREATE TABLE part_5_2 LIKE part_1;
CREATE TABLE part_5_3 LIKE part_1;
CREATE TABLE part_5_4 LIKE part_1;

ALTER TABLE part_1 ADD FOREIGN KEY (parent_id) REFERENCES accounts (id);
ALTER TABLE part_1_1 ADD FOREIGN KEY (parent_id) REFERENCES part_1 (id);
ALTER TABLE part_1_2 ADD FOREIGN KEY (parent_id) REFERENCES part_1 (id);
ALTER TABLE part_1_3 ADD FOREIGN KEY (parent_id) REFERENCES part_1 (id);
ALTER TABLE part_1_4 ADD FOREIGN KEY (parent_id) REFERENCES part_1 (id);
ALTER TABLE part_1_1_1 ADD FOREIGN KEY (parent_id) REFERENCES part_1_1 (id);
ALTER TABLE part_2 ADD FOREIGN KEY (parent_id) REFERENCES accounts (id);
ALTER TABLE part_2_1 ADD FOREIGN KEY (parent_id) REFERENCES part_2 (id);
ALTER TABLE part_2_2 ADD FOREIGN KEY (parent_id) REFERENCES part_2 (id);
ALTER TABLE part_2_3 ADD FOREIGN KEY (parent_id) REFERENCES part_2 (id);
ALTER TABLE part_2_4 ADD FOREIGN KEY (parent_id) REFERENCES part_2 (id);
ALTER TABLE part_2_1_1 ADD FOREIGN KEY (parent_id) REFERENCES part_2_1 (id);
ALTER TABLE part_3 ADD FOREIGN KEY (parent_id) REFERENCES accounts (id);
ALTER TABLE part_3_1 ADD FOREIGN KEY (parent_id) REFERENCES part_3 (id);
ALTER TABLE part_3_2 ADD FOREIGN KEY (parent_id) REFERENCES part_3 (id);
ALTER TABLE part_3_3 ADD FOREIGN KEY (parent_id) REFERENCES part_3 (id);
ALTER TABLE part_3_4 ADD FOREIGN KEY (parent_id) REFERENCES part_3 (id);
ALTER TABLE part_3_1_1 ADD FOREIGN KEY (parent_id) REFERENCES part_3_1 (id);
ALTER TABLE part_4 ADD FOREIGN KEY (parent_id) REFERENCES accounts (id);
ALTER TABLE part_4_1 ADD FOREIGN KEY (parent_id) REFERENCES part_4 (id);
ALTER TABLE part_4_2 ADD FOREIGN KEY (parent_id) REFERENCES part_4 (id);
ALTER TABLE part_4_3 ADD FOREIGN KEY (parent_id) REFERENCES part_4 (id);
ALTER TABLE part_4_4 ADD FOREIGN KEY (parent_id) REFERENCES part_4 (id);
ALTER TABLE part_4_1_1 ADD FOREIGN KEY (parent_id) REFERENCES part_4_1 (id);
ALTER TABLE part_5 ADD FOREIGN KEY (parent_id) REFERENCES accounts (id);
ALTER TABLE part_5_1 ADD FOREIGN KEY (parent_id) REFERENCES part_5 (id);
ALTER TABLE part_5_2 ADD FOREIGN KEY (parent_id) REFERENCES part_5 (id);
ALTER TABLE part_5_3 ADD FOREIGN KEY (parent_id) REFERENCES part_5 (id);
ALTER TABLE part_5_4 ADD FOREIGN KEY (parent_id) REFERENCES part_5 (id);
