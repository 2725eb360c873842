//! Applies each remedy exactly as it is printed, on tables that have rows. The GRANT remedies are tested in `accounts`
//! and `replicas`.

use itertools::Itertools;
use rowferry::preflight::Report;

use super::{assert_finds, pair, paste_remedies, validate};
use crate::harness::*;

/// Returns the values of these select lists for every row of `t`, on both sides.
fn values(w: &World, source: &str, archive: &str) -> [Vec<Vec<String>>; 2] {
    [(&w.source, source), (&w.destination, archive)]
        .map(|(db, list)| db.sql(&format!("SELECT {list} FROM t ORDER BY id")))
}

/// Parses the pasteable lines of the first finding as YAML.
fn remedy_yaml(report: &Report) -> Value {
    serde_yaml::from_str(&report.findings[0].remedy.lines().skip(1).join("\n")).unwrap()
}

fn merge(into: &mut Value, keys: Value) {
    into.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
}

#[test]
fn fixing_the_archives_columns_keeps_its_values_and_attributes_and_passes_the_audit() {
    let mut w = World::new();
    let table = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, price DECIMAL(8, 4) NOT NULL DEFAULT 1.5,
        name VARCHAR(9) CHARSET latin1 DEFAULT 'it''s é' COMMENT 'NOT NULL, SET', long_text VARCHAR(9) DEFAULT 'x',
        seen DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, ratio FLOAT,
        secret INT NOT NULL DEFAULT (1 + 2) INVISIBLE, raw BINARY(2) DEFAULT 0xFF00, state ENUM('a') NOT NULL,
        code VARCHAR(9) CHARSET utf8mb4 COLLATE utf8mb4_general_ci DEFAULT 'c' UNIQUE, gone INT NOT NULL COMMENT 'old')";
    w.create(table);
    w.source.load(
        "INSERT INTO t (id, price, name, seen, ratio, secret, code, gone)
         VALUES (0, 1.2345, 'é', '2001-02-03 04:05:06', 0.1, 7, 'a', 1), (20, 2, 'b', '2002-02-02', 2, 8, 'b', 2)",
    );
    w.job("t", "id < 9", []);
    w.run("archive").assert_ok();
    w.source.sql(
        "ALTER TABLE t MODIFY id BIGINT AUTO_INCREMENT, MODIFY price DECIMAL(14, 2), MODIFY name VARCHAR(5) CHARSET utf8mb4,
           MODIFY long_text TEXT, MODIFY seen DATETIME NULL, MODIFY ratio DOUBLE, MODIFY secret BIGINT, MODIFY raw BINARY(4),
           MODIFY state ENUM('a', 'b') NOT NULL, MODIFY code VARCHAR(9) CHARSET utf8mb4 COLLATE utf8mb4_bin, DROP gone,
           ADD plan CHAR(4) NOT NULL DEFAULT 'free'",
    );
    let kept = "id, price * 10000 DIV 1, name, long_text, seen, CAST(ratio AS DOUBLE), secret, HEX(raw), state, code";
    let before = values(&w, "*", &format!("{kept}, gone"));
    let attributes = "SELECT column_name, extra, column_comment FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 't' AND column_name NOT IN ('plan', 'long_text') ORDER BY 1";
    let attributes_before = w.destination.sql(attributes);

    let expected = [&["narrower-column"; 8][..], &["not-null", "key-collation", "extra-column", "missing-column"]];
    paste_remedies(&w, &assert_finds(&w, "archive", &expected.concat()));
    assert_finds(&w, "archive", &[]);
    assert_eq!(values(&w, "*", &format!("{kept}, gone")), before);
    assert_eq!(w.destination.sql(attributes), attributes_before);
    w.run("audit").assert_ok();
    w.destination.sql("INSERT INTO t (id) VALUES (99)");
    let defaults =
        w.destination.sql("SELECT price, name, long_text, secret, HEX(raw), code, plan FROM t WHERE id = 99");
    assert_eq!(defaults, [["1.5000", "it's é", "x", "3", "FF00", "c", "free"]]);
}

#[test]
fn fixing_the_archives_keys_triggers_and_engine_keeps_its_rows() {
    let mut w = World::new();
    let source = "CREATE TABLE t (id INT PRIMARY KEY, `order` VARCHAR(20), p INT)";
    let keyed = "CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents VALUES (1);
        CREATE TABLE t (id INT PRIMARY KEY, `order` VARCHAR(20), p INT, UNIQUE `a``b` (`order`(5)),
          CONSTRAINT `to parents` FOREIGN KEY (p) REFERENCES parents (id));
        CREATE TRIGGER `on insert` BEFORE INSERT ON t FOR EACH ROW SET @seen = 1";
    let keyless = "CREATE TABLE t (id INT, `order` VARCHAR(20), p INT) ENGINE = MyISAM";
    w.source.sql(&format!("{source}; INSERT INTO t VALUES (1, 'a', 5)"));
    w.job("t", "id < 9", []);
    w.config["safety"] = json!({"disable_foreign_key_checks": false});
    for (archive, expected) in
        [(keyed, &["unique-key", "insert-trigger", "archive-constraint?"][..]), (keyless, &["wrong-key", "not-innodb"])]
    {
        w.destination
            .load(&format!("DROP TABLE IF EXISTS t; {archive}; INSERT INTO t VALUES (0, 'b', 1), (7, NULL, NULL)"));
        let before = values(&w, "*", "*");
        paste_remedies(&w, &assert_finds(&w, "archive", expected));
        assert_finds(&w, "archive", &[]);
        assert_eq!(values(&w, "*", "*"), before);
    }
}

#[test]
fn a_missing_schema_table_or_index_is_added_beside_what_is_there() {
    let mut w = World::new();
    w.source.sql(
        "CREATE TABLE t (id VARCHAR(9) PRIMARY KEY); CREATE TABLE `group` (id INT PRIMARY KEY, `key` TEXT);
         INSERT INTO t VALUES ('a'), ('b'); INSERT INTO `group` VALUES (1, 'a'), (2, 'b')",
    );
    w.tables = vec!["t".into(), "group".into()];
    w.job("t", "id = 'a'", [relation("group", "key", [])]);
    w.expect(&[("t", "id = 'a'"), ("group", "id = 1")]);
    w.destination.sql(&format!("DROP DATABASE {}", w.destination.name));
    paste_remedies(&w, &assert_finds(&w, "archive", &["missing-schema", "missing-index"]));
    w.destination.sql("DROP TABLE t");
    paste_remedies(&w, &assert_finds(&w, "archive", &["missing-table"]));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn the_grant_for_hidden_columns_shows_them() {
    let mut w = pair("v INT, secret INT", "v INT, secret INT");
    w.source.sql("INSERT INTO t VALUES (1, 2, 3)");
    w.expect_everything();
    let user =
        w.source.account(&[&format!("SELECT (id, v), DELETE, TRIGGER ON {}.t", w.source.name), "PROCESS ON *.*"]);
    w.config["source"] = w.source.config().with("user", &user).with("password", &user);
    let mut report = validate(&w, "archive");
    report.findings.retain(|finding| finding.code.to_string() == "columns-unseen");
    paste_remedies(&w, &report);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_remedy_that_could_change_values_or_production_constraints_has_nothing_to_paste() {
    let mut w = World::new();
    w.create_each(
        "CREATE TABLE t (id INT PRIMARY KEY, uid VARBINARY(9) UNIQUE, a INT, b INT, c INT AS (a * 2));
         CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE keyless (id INT, t_id INT, KEY (t_id));
         CREATE TABLE old (id INT PRIMARY KEY, t_id INT, KEY (t_id)) ENGINE = MyISAM;
         CREATE TABLE `odd name` (id INT PRIMARY KEY, t_id INT, FOREIGN KEY (t_id) REFERENCES t (id))",
        "CREATE TABLE t (id INT PRIMARY KEY, uid VARBINARY(9), a VARCHAR(9), b INT AS (id) STORED, c INT AS (id * 3));
         CREATE TABLE counted (id INT PRIMARY KEY); CREATE TABLE keyless (id INT, t_id INT, KEY (t_id));
         CREATE TABLE old (id INT PRIMARY KEY, t_id INT, KEY (t_id))",
    );
    let counted = relation("counted", "id", []).with("references", "uid");
    w.job("t", "id < 9", [counted, relation("keyless", "t_id", []), relation("old", "t_id", [])]);
    let always = ["relation-types", "wrong-key", "not-innodb", "narrower-column"];
    let archiving = ["undeclared-relation", "generated-column", "generated-column?"];
    for (mode, expected) in [("archive", [&always[..], &archiving].concat()), ("restore", always.to_vec())] {
        for finding in assert_finds(&w, mode, &expected).findings {
            assert!(!finding.remedy.contains(['\n', ';']), "{finding}");
        }
    }
}

/// The filter selects orders 1 and 2. Another row refers to order 2, so order 2 is skipped unless that row belongs to
/// it.
#[test]
fn a_pasted_relation_takes_only_rows_that_belong_to_what_the_filter_selects() {
    let to = |column: &str, table: &str, rule: &str| {
        format!("FOREIGN KEY (`{column}`) REFERENCES {table} (id) ON DELETE {rule}")
    };
    let child = |table: &str, column: &str, null: &str, rule: &str, more: &str| {
        format!(
            "CREATE TABLE `{table}` (`{column}` INT {null}, {}{more}); INSERT INTO `{table}` (`{column}`) VALUES (2), (3)",
            to(column, "orders", rule)
        )
    };
    let chain = |rule: &str| {
        format!(
            "ALTER TABLE orders ADD prior INT, ADD {}; UPDATE orders SET prior = 2 WHERE id = 3",
            to("prior", "orders", rule)
        )
    };
    let key = ", id INT AUTO_INCREMENT PRIMARY KEY";
    let owned = format!("{key}, user_id INT NOT NULL DEFAULT 1, {}", to("user_id", "users", "RESTRICT"));
    for (schema, table, moves) in [
        (child("items", "order_id", "NOT NULL", "RESTRICT", key), "items", true),
        (child("null", "1e3", "NOT NULL", "CASCADE", key), "null", true),
        (child("visits", "order_id", "", "SET NULL", key), "visits", false),
        (child("carts", "last_order_id", "", "RESTRICT", key), "carts", false),
        (child("reviews", "order_id", "NOT NULL", "RESTRICT", &owned), "reviews", false),
        (child("keyless", "order_id", "NOT NULL", "CASCADE", ""), "keyless", false),
        (chain("SET NULL"), "orders", false),
        (chain("CASCADE"), "orders", false),
    ] {
        let mut w = World::new();
        w.source.sql(&format!(
            "CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1);
             CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3); {schema}"
        ));
        w.tables = w.source.column("SHOW TABLES");
        w.job("orders", "id <= 2", []);
        w.config["jobs"]["job"]["relations"] = remedy_yaml(&assert_finds(&w, "purge", &["undeclared-relation"]));
        assert_finds(&w, "purge", &[]);
        w.expect(&if moves { vec![("orders", "id <= 2"), (table, "id = 1")] } else { vec![("orders", "id = 1")] });
        let run = w.run("purge");
        assert_eq!(w.rows(&w.source), &w.expected.before - &w.expected.selected, "{schema}\n{run}");
    }
}

#[test]
fn a_pasted_relation_back_to_the_root_table_deletes_no_other_root_row() {
    let mut w = World::new();
    w.source.load(
        "CREATE TABLE orders (id INT PRIMARY KEY, item_id INT);
         CREATE TABLE items (id INT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id));
         ALTER TABLE orders ADD FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE CASCADE;
         INSERT INTO orders VALUES (1, NULL), (2, NULL), (3, 2); INSERT INTO items VALUES (1, 1), (2, 2)",
    );
    w.job("orders", "id <= 2", [relation("items", "order_id", [])]);
    w.config["jobs"]["job"]["relations"][0]["relations"] =
        remedy_yaml(&assert_finds(&w, "purge", &["undeclared-relation"]));
    assert_finds(&w, "purge", &[]);
    let run = w.run("purge");
    assert_eq!(w.source.column("SELECT id FROM orders ORDER BY id"), ["2", "3"], "{run}");
}

#[test]
fn a_pasted_relation_leaves_a_row_that_a_staying_parent_shares() {
    let mut w = World::new();
    w.source.sql(
        "SET foreign_key_checks = 1 /*!80400 , restrict_fk_on_non_standard_key = OFF */;
         CREATE TABLE orders (id INT PRIMARY KEY, lot INT, KEY (lot)); INSERT INTO orders VALUES (1, 1), (2, 2), (3, 2);
         CREATE TABLE labels (id INT PRIMARY KEY, lot INT NOT NULL, FOREIGN KEY (lot) REFERENCES orders (lot) ON DELETE CASCADE);
         INSERT INTO labels VALUES (1, 2)",
    );
    w.job("orders", "id <= 2", []);
    w.run_args(&["suggest", "--root", "orders", "--where", "id <= 2"]).assert_ok().assert_says("action: block}");
    w.config["jobs"]["job"]["relations"] = remedy_yaml(&assert_finds(&w, "purge", &["undeclared-relation"]));
    let run = w.run("purge");
    assert_eq!(w.source.column("SELECT id FROM orders ORDER BY id; SELECT id FROM labels"), ["2", "3", "1"], "{run}");
}

#[test]
fn a_pasted_key_or_join_leaves_each_child_with_its_parent() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE p (A INT, B INT, `no` INT NOT NULL UNIQUE, PRIMARY KEY (A, B));
         CREATE TABLE c (id INT PRIMARY KEY, b INT, a INT, KEY (b, a));
         CREATE TABLE d (id INT PRIMARY KEY, `no` INT, FOREIGN KEY (`no`) REFERENCES p (`no`))",
    );
    w.source.sql(
        "INSERT INTO p VALUES (1, 2, 2), (2, 1, 1); INSERT INTO c VALUES (1, 2, 1), (2, 1, 2);
         INSERT INTO d VALUES (1, 2), (2, 1), (3, 2)",
    );
    w.expect(&[("p", "A = 1"), ("c", "id = 1"), ("d", "id <> 2")]);
    // The relation joins to the wrong key, so simply replacing the key would make it select other rows.
    w.job("p", "A = 1", [relation("d", "no", [])])["primary_key"] = json!("no");
    assert!(!assert_finds(&w, "purge", &["wrong-key"]).findings[0].remedy.contains('\n'));

    let c = relation("c", "a", []).with("foreign_key", ["b", "a"]);
    let d = relation("d", "no", []).with("references", "no").with("dependency_type", "1-1");
    w.job("p", "A = 1", [c, d])["primary_key"] = json!(["b", "a"]);
    let key = remedy_yaml(&assert_finds(&w, "purge", &["key-capitals", "not-one-to-one?"]));
    merge(&mut w.config["jobs"]["job"], key);
    let kind = remedy_yaml(&assert_finds(&w, "purge", &["not-one-to-one?"]));
    merge(&mut w.config["jobs"]["job"]["relations"][1], kind);
    w.config["jobs"]["job"]["relations"][1]["references"] = json!("A");
    let mut report = validate(&w, "purge");
    report.findings.retain(|finding| finding.code.to_string() == "wrong-columns");
    merge(&mut w.config["jobs"]["job"]["relations"][1], remedy_yaml(&report));
    assert_finds(&w, "purge", &[]);
    w.assert_purged(&w.run("purge"));
}
