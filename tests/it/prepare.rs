use itertools::Itertools;

use crate::harness::*;

fn with_empty_archive(source: &str) -> World {
    let mut w = World::new();
    w.create_each(source, "DO 1");
    w
}

#[test]
fn the_archive_gets_keys_and_lookup_indexes_and_nothing_that_could_refuse_a_row() {
    let mut w = with_empty_archive(
        "CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY, login VARCHAR(20) NOT NULL UNIQUE, age INT CHECK (age > 0),
           twice INT AS (age * 2), secret INT DEFAULT 0 INVISIBLE, doc JSON, place POINT, kind ENUM('a\\\\b', 'it''s'),
           seen TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, name TINYTEXT CHARSET latin1, KEY (age));
         CREATE TABLE notes (body TEXT, login VARCHAR(20), n INT, PRIMARY KEY (n, body(9)),
           FOREIGN KEY (login) REFERENCES users (login));
         CREATE TABLE bans (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id));
         INSERT INTO users (id, login, age, secret, doc, place, kind, name)
           VALUES (0, 'ann', 30, 7, '{\"a\": 1.5}', POINT(1, 2), 'it''s', 'é');
         INSERT INTO notes VALUES (REPEAT('long ', 99), 'ANN', 1);
         CREATE TRIGGER greet BEFORE INSERT ON users FOR EACH ROW SET NEW.age = 1",
    );
    let notes = relation("notes", "login", []).with("primary_key", ["body", "n"]).with("references", "login");
    w.job("users", "id < 9", [notes, relation("bans", "user_id", []).with("action", "block")]);
    w.destination.sql(&format!("DROP DATABASE {}", w.destination.name));

    // The output is a runnable script, and printing it changes nothing.
    let script = w.run("prepare").assert_ok().stdout.clone();
    w.run("validate").assert_code(3).assert_says("rowferry prepare --job job --apply");
    w.destination.server.sql(&format!("{script}\nDO 1"));
    w.run("validate").assert_ok();
    w.run("prepare --apply").assert_ok().assert_says("need no change");

    let indexes = w.destination.sql(
        "SELECT table_name, non_unique, GROUP_CONCAT(column_name ORDER BY seq_in_index) FROM information_schema.statistics
         WHERE table_schema = DATABASE() GROUP BY table_name, index_name, non_unique ORDER BY 1, 2",
    );
    let indexes = indexes.iter().map(|index| index.join(" ")).collect_vec();
    assert_eq!(indexes, ["notes 0 n,body", "notes 1 login", "users 0 id", "users 1 login"]);
    let others =
        "information_schema.table_constraints WHERE table_schema = DATABASE() AND constraint_type <> 'PRIMARY KEY'";
    assert_eq!(w.destination.count(others), 0);

    w.tables.retain(|table| table != "bans");
    w.expect(&[("users", "TRUE"), ("notes", "TRUE")]);
    w.assert_moved(&w.run("archive"));
    w.run("restore --yes --where 1=1 --force-triggers").assert_ok();
    assert_eq!(w.rows(&w.source), w.expected.before);
}

#[test]
fn run_again_it_follows_the_source_and_old_rows_get_the_sources_defaults() {
    let mut w = with_empty_archive(
        "CREATE TABLE t (id INT PRIMARY KEY, grows VARCHAR(5) CHARSET latin1, shrinks VARCHAR(50), loosens INT NOT NULL,
           dropped INT NOT NULL, state ENUM('a', 'c', 'unused'))",
    );
    w.job("t", "id < 9", []);
    w.run("prepare --apply").assert_ok().assert_says("CREATE TABLE");
    for side in [&w.source, &w.destination] {
        side.sql("INSERT INTO t VALUES (1, 'é', 'short', 2, 3, 'c')");
    }
    w.destination.sql("INSERT INTO t VALUES (2, '', REPEAT('x', 50), 2, 3, 'a')");
    w.source.sql(
        "ALTER TABLE t MODIFY id BIGINT, MODIFY grows VARCHAR(9) CHARSET utf8mb4, MODIFY shrinks VARCHAR(5),
           MODIFY loosens INT NULL, DROP dropped, MODIFY state ENUM('a', 'c', 'b'),
           ADD a VARCHAR(20) NOT NULL DEFAULT 'it''s \\\\ DEFAULT, é', ADD b INT NOT NULL, ADD c INT DEFAULT -7,
           ADD d VARBINARY(4) NOT NULL DEFAULT 0x00FF27, ADD e BIT(3) NOT NULL DEFAULT 5, ADD f INT NOT NULL DEFAULT (1 + 2),
           ADD g TEXT NOT NULL DEFAULT ('q'), ADD h TIMESTAMP NOT NULL DEFAULT '2001-02-03 04:05:06', ADD i DATE",
    );
    w.run("validate").assert_code(3);
    w.run("prepare --apply").assert_ok();
    w.run("validate").assert_ok();
    w.run("prepare").assert_ok().assert_says("need no change");

    assert_eq!(w.rows_where(&w.destination, &[("t", "id = 1")]), w.rows(&w.source));
    assert_eq!(w.destination.sql("SELECT LENGTH(shrinks), dropped, state FROM t WHERE id = 2"), [["50", "3", "a"]]);
}

#[test]
fn rows_archived_before_a_column_was_added_pass_the_audit_and_come_back_with_its_default() {
    let mut w = with_empty_archive(
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(5) CHARSET latin1); INSERT INTO t VALUES (1, 'é')",
    );
    w.job("t", "id < 9", []);
    w.run("prepare --apply").assert_ok();
    w.run("archive").assert_ok();
    w.source.sql("ALTER TABLE t MODIFY id BIGINT, MODIFY v VARCHAR(9) CHARSET utf8mb4, ADD plan CHAR(4) NOT NULL DEFAULT 'free', ADD n INT NOT NULL");
    w.run("restore --yes --key 1").assert_code(3).assert_says("rowferry prepare");
    w.run("prepare --apply").assert_ok();
    w.run("audit").assert_ok();
    w.run("restore --yes --key 1").assert_ok();
    assert_eq!(w.source.sql("SELECT * FROM t"), [["1", "é", "free", "0"]]);
}

#[test]
fn filling_a_new_column_changes_no_other_value_of_an_archived_row() {
    let mut w = World::new();
    w.create("CREATE TABLE t (id INT PRIMARY KEY, v INT, seen DATETIME ON UPDATE CURRENT_TIMESTAMP)");
    w.job("t", "id < 9", []);
    w.destination.sql(
        "INSERT INTO t VALUES (1, 5, '2001-02-03');
         CREATE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW SET NEW.v = NEW.v + 1",
    );
    w.source.sql("ALTER TABLE t ADD note TEXT DEFAULT ('q')");
    w.run("prepare --apply").assert_code(3).assert_says("trigger bump");
    w.destination.sql("DROP TRIGGER bump");
    w.run("prepare --apply").assert_ok();
    assert_eq!(w.destination.sql("SELECT * FROM t"), [["1", "5", "2001-02-03 00:00:00", "q"]]);
}

#[test]
fn a_change_that_could_alter_archived_values_is_left_to_a_person() {
    let mut w = World::new();
    w.create_each(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT, more INT)",
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))",
    );
    w.job("t", "id < 9", []);
    w.run("prepare --apply").assert_code(3).assert_says("NOT DONE: t.v is varchar(9)");
    assert_eq!(w.destination.column("SHOW COLUMNS FROM t"), ["id", "v", "more"]);
}

#[test]
fn archived_rows_are_still_checked_and_restored_after_their_labels_have_changed_places() {
    let mut w = with_empty_archive(
        "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a', 'c''s', 'd'), s SET('a', 'c', 'd'));
         INSERT INTO t VALUES (1, 'c''s', 'a,c'), (2, NULL, ''), (3, 'd', 'd'), (4, 'a', NULL), (5, 'a', 'c,d')",
    );
    w.job("t", "id <= 2", []);
    w.run("prepare --apply").assert_ok();
    w.run("archive").assert_ok();
    // Remove the labels from the stored layout, to imitate tracking tables at migration 4.
    w.destination.sql(
        r#"INSERT INTO rowferry_layout SELECT 'unlabelled', REGEXP_REPLACE(layout, ',"labels":[^]]*]', '') FROM rowferry_layout;
           UPDATE rowferry_batch SET tables = REPLACE(tables, (SELECT id FROM rowferry_layout WHERE id <> 'unlabelled'), 'unlabelled')"#,
    );
    w.job("t", "id <= 4", []);
    w.run("archive").assert_ok();

    w.source.sql("ALTER TABLE t MODIFY e ENUM('d', 'a', 'b', 'c''s'), MODIFY s SET('b', 'd', 'a', 'c')");
    w.run("prepare --apply").assert_ok().assert_says("WHERE id = 'unlabelled'");
    w.job("t", "id <= 5", []);
    w.run("archive").assert_ok();
    w.run("audit").assert_ok().assert_says("5 rows");
    w.destination.sql("UPDATE t SET e = 'b' WHERE id = 3; UPDATE t SET s = 'b' WHERE id = 2");
    w.run("restore --where 1=1 --yes").assert_code(7);
    let back = [["1", "c's", "a,c"], ["4", "a", "NULL"], ["5", "a", "d,c"]];
    assert_eq!(w.source.sql("SELECT * FROM t ORDER BY id"), back);
    w.run("audit").assert_code(5);
}

#[test]
fn the_labels_of_a_key_are_not_renumbered_under_archived_rows() {
    let mut w = with_empty_archive("CREATE TABLE t (id ENUM('a', 'c') PRIMARY KEY); INSERT INTO t VALUES ('c')");
    w.job("t", "1=1", []);
    w.run("prepare --apply").assert_ok();
    w.run("archive").assert_ok();
    w.source.sql("ALTER TABLE t MODIFY id ENUM('a', 'b', 'c')");
    w.run("prepare --apply").assert_code(3).assert_says("t.id is part of the key");
    w.source.sql("ALTER TABLE t MODIFY id ENUM('a', 'c', 'b')");
    w.run("prepare --apply").assert_ok();
    w.run("audit").assert_ok();
}

#[test]
fn nothing_is_applied_to_the_source_under_another_address() {
    let mut w =
        with_empty_archive("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, t_id INT)");
    w.job("t", "id < 9", [relation("c", "t_id", [])]);
    w.config["destination"] = w.source.config();
    w.run("prepare --apply").assert_code(3).assert_says("same data");
    assert_eq!(w.source.sql("SHOW INDEX FROM c").len(), 1);
}

#[test]
fn accounts_with_exactly_the_printed_grants_can_do_the_job() {
    let mut w = World::shop(30);
    w.source
        .sql("CREATE TABLE holds (id INT PRIMARY KEY, order_id BIGINT, FOREIGN KEY (order_id) REFERENCES orders (id))");
    w.config["jobs"]["job"]["relations"]
        .as_array_mut()
        .unwrap()
        .push(relation("holds", "order_id", []).with("action", "block"));
    w.source.sql("CREATE TRIGGER stamp BEFORE INSERT ON orders FOR EACH ROW SET NEW.note = 'new'");
    w.source.sql(
        "CREATE TABLE states (name VARCHAR(9) PRIMARY KEY, secret INT); INSERT INTO states (name) VALUES ('open'), ('closed');
         ALTER TABLE orders ADD FOREIGN KEY (status) REFERENCES states (name)",
    );
    w.destination.sql("DROP TABLE parcels, shipments, items, orders");
    let tracking = w.destination.server.db(&format!("{}_tracking", w.destination.name));
    w.config["destination"]["job_schema"] = json!(tracking.name);
    w.run("prepare --apply").assert_ok();

    for (side, db) in [("source", w.source.clone()), ("destination", w.destination.clone())] {
        let user = db.account(&[]);
        (w.config[side]["user"], w.config[side]["password"]) = (json!(user), json!(user));
    }
    // `prepare` lists the GRANTs even for accounts that have no privileges yet.
    let grants = w.run("prepare --json").json()["grants"].take();
    w.run("prepare").assert_says("Restore also needs UPDATE on tables with INSERT triggers");
    let grant =
        |db: &Db, list: &str| db.sql(&grants[list].as_array().unwrap().iter().map(|g| g.as_str().unwrap()).join(""));
    grant(&w.source, "source");
    grant(&w.destination, "destination");
    w.run("validate").assert_ok().assert_says("is ready for archive.");
    w.run("dry-run").assert_ok();
    w.assert_copied(&w.run("copy-only"));
    w.assert_moved(&w.run("archive"));
    w.run("status").assert_ok();
    w.run("audit").assert_ok();
    w.run("restore --yes --where 1=1").assert_code(3).assert_says("GRANT INSERT");
    let grants = w.run("prepare --json").json()["grants"].take();
    assert_eq!(grants["triggers_unseen"], false);
    grants["for_restore"].as_array().unwrap().iter().for_each(|grant| drop(w.source.sql(grant.as_str().unwrap())));
    w.source.sql("DELETE FROM states WHERE name = 'closed'");
    w.run("restore --where 1=1 --force-triggers").assert_code(2).assert_says("row closed of states");
    w.source.sql("INSERT INTO states (name) VALUES ('closed')");
    w.run("restore --yes --where 1=1 --force-triggers").assert_ok();
    assert_eq!(w.rows(&w.source), w.expected.before);
    tracking.sql(&format!("DROP DATABASE {}", tracking.name));
}
