//! Archives that are not a plain, empty copy of the source's tables.

use crate::harness::*;

fn pair(source: &str, destination: &str, rows: &str) -> World {
    let mut w = World::new();
    w.create_each(&format!("CREATE TABLE t ({source})"), &format!("CREATE TABLE t ({destination})"));
    w.source.load(&format!("INSERT INTO t VALUES {rows}"));
    w.job("t", "1=1", []);
    w.expect_everything();
    w
}

#[test]
fn an_archive_may_reorder_widen_and_add_columns() {
    let w = pair(
        "id INT PRIMARY KEY, small TINYINT NOT NULL, name VARCHAR(5) NOT NULL UNIQUE, kind ENUM('a', 'b'), data VARBINARY(4), f FLOAT",
        "archived_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, f DOUBLE, data BLOB, kind ENUM('a', 'b', 'c'), name TEXT,
         small BIGINT, remark TEXT, id BIGINT PRIMARY KEY",
        "(1, -128, 'é ', 'b', X'00FF', 0.1), (2, 0, '', NULL, NULL, NULL)",
    );
    w.assert_copied(&w.run("copy-only"));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn an_archive_with_finer_types_holds_equal_values_that_print_differently() {
    let w = pair(
        "id DECIMAL(5, 1) PRIMARY KEY, at DATETIME, span TIME(1), stamp TIMESTAMP NULL, n INT(6) ZEROFILL, name VARCHAR(5) CHARSET latin1",
        "id DECIMAL(9, 3) PRIMARY KEY, at DATETIME(6), span TIME(3), stamp TIMESTAMP(2) NULL, n BIGINT, name VARCHAR(5) CHARSET utf8mb4",
        "(1.5, '2020-01-02 03:04:05', '01:02:03.4', '2020-01-02 03:04:05', 42, 'é')",
    );
    w.run("copy-only").assert_ok();
    w.run("archive").assert_ok();
    assert_eq!(w.source.count("t"), 0);
    assert_eq!(
        w.destination.sql("SELECT * FROM t"),
        [["1.500", "2020-01-02 03:04:05.000000", "01:02:03.400", "2020-01-02 03:04:05.00", "42", "é"]]
    );
}

#[test]
fn an_archive_lacks_the_lookup_tables_that_its_constraints_name() {
    let mut w = World::new();
    let orders = "CREATE TABLE orders (id INT PRIMARY KEY, shop_id INT, FOREIGN KEY (shop_id) REFERENCES shops (id))";
    w.create(orders);
    w.source.load(
        "CREATE TABLE shops (id INT PRIMARY KEY); INSERT INTO shops VALUES (1); INSERT INTO orders VALUES (1, 1)",
    );
    w.job("orders", "1=1", []);
    w.expect_everything();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn parents_are_written_first_where_the_archive_checks_its_constraints() {
    let mut w = World::shop(90);
    w.config["safety"] = json!({"disable_foreign_key_checks": false});
    w.assert_moved(&w.run("archive"));
}

#[test]
fn an_identical_row_in_the_archive_serves_as_the_copy() {
    let w = World::shop(30);
    w.destination
        .load("INSERT INTO orders VALUES (1, 'closed', 'note 1'); INSERT INTO items VALUES (21, 2, 'sku 21.')");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn an_older_row_with_the_same_key_is_never_overwritten_whatever_the_verification() {
    for (words, method) in
        [("archive", "sha256"), ("archive", "count"), ("archive --skip-verify", "sha256"), ("copy-only", "sha256")]
    {
        let mut w = World::shop(30);
        w.config["verification"] = json!({"method": method});
        w.destination.load("INSERT INTO items VALUES (21, 2, 'from 2009')");
        let archive = w.rows(&w.destination);
        let run = w.run(words);
        w.assert_refused(&run, 5, &["items", "21", "sku"]);
        assert_eq!(w.rows(&w.destination), archive);
        assert!(!run.output().contains("from 2009") && !run.output().contains("sku 21."), "values leaked: {run}");
    }
}

#[test]
fn a_difference_that_the_collation_ignores_is_a_conflict() {
    let columns = "id VARCHAR(9) PRIMARY KEY, v VARCHAR(9)";
    for older in ["('a', 'WORD')", "('a', 'word ')", "('A', 'word')"] {
        let w = pair(columns, columns, "('a', 'word')");
        w.destination.load(&format!("INSERT INTO t VALUES {older}"));
        let archive = w.rows(&w.destination);
        w.assert_refused(&w.run("archive"), 5, &[]);
        assert_eq!(w.rows(&w.destination), archive);
    }
}

#[test]
fn json_that_only_prints_alike_is_a_conflict() {
    let columns = "id INT PRIMARY KEY, v JSON";
    let w = pair(columns, columns, "(1, JSON_ARRAY(DATE '2020-02-29'))");
    w.destination.load("INSERT INTO t VALUES (1, JSON_ARRAY('2020-02-29'))");
    // MariaDB stores JSON as text, so there the two are the same.
    if is_mariadb() { w.assert_moved(&w.run("archive")) } else { w.assert_refused(&w.run("archive"), 5, &[]) }
}

#[test]
fn a_clash_on_another_unique_key_stops_the_run_and_names_it() {
    let columns = "id INT PRIMARY KEY, email VARCHAR(20), UNIQUE KEY by_email (email)";
    let w = pair(columns, columns, "(1, 'a@example.com'), (2, 'b@example.com')");
    w.destination.load("INSERT INTO t VALUES (77, 'b@example.com')");
    let run = w.run("archive");
    w.assert_refused(&run, 5, &["email"]);
    assert_eq!(w.destination.column("SELECT id FROM t"), ["77"]);
    assert!(!run.output().contains("example.com"), "a value leaked: {run}");
}
