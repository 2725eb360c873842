use super::{assert_finds, pair, paste_remedies};
use crate::harness::*;

#[test]
fn a_looser_reordered_archive_with_columns_of_its_own_passes() {
    let mut w = World::new();
    w.create_each(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT UNSIGNED NOT NULL, b DECIMAL(8, 2), c CHAR(5) CHARSET latin1 UNIQUE,
           d ENUM('x', 'y'), e DATETIME, f FLOAT, g INT AS (a * 2), h INT AS (a + 1) STORED, i INT DEFAULT 0 INVISIBLE)",
        "CREATE TABLE t (serial BIGINT AUTO_INCREMENT PRIMARY KEY, I INT, h INT AS (a + 1), g INT, f DOUBLE,
           e DATETIME(6), d ENUM('x', 'y', 'z'), c TEXT CHARSET utf8mb4, b DECIMAL(12, 4), a BIGINT, id BIGINT UNIQUE,
           archived_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP, remark TEXT)",
    );
    w.job("t", "id < 9", []);
    assert_finds(&w, "archive", &[]);
    // These are the three columns that only the archive has.
    assert_finds(&w, "restore", &["missing-column?"; 3]);
}

#[test]
fn every_narrower_column_is_found() {
    let w = pair(
        "a BIGINT, b DECIMAL(8, 3), c VARCHAR(9) CHARSET utf8mb4, d ENUM('x', 'y'), e DATETIME(3), f DOUBLE, g INT,
         h INT, secret INT DEFAULT 0 INVISIBLE",
        "a INT, b DECIMAL(12, 2), c VARCHAR(9) CHARSET latin1, d ENUM('y', 'x'), e DATETIME, f FLOAT, g INT NOT NULL,
         h INT AS (a) STORED, own INT NOT NULL",
    );
    let expected = [&["narrower-column"; 6][..], &["not-null", "generated-column", "missing-column", "extra-column"]];
    assert_finds(&w, "archive", &expected.concat());
    assert_finds(&w, "purge", &[]);
}

#[test]
fn a_generated_column_with_a_different_expression_gets_a_warning() {
    let w = pair("a INT, b INT AS (a * 2) STORED", "a INT, b INT AS (a * 3) STORED");
    assert_finds(&w, "archive", &["generated-column?"]);
}

#[test]
fn a_unique_key_that_is_stricter_than_the_sources_is_refused() {
    let w = pair(
        "a VARCHAR(20) COLLATE utf8mb4_bin UNIQUE, b INT, c VARCHAR(20) UNIQUE, d INT, e INT, UNIQUE (d)",
        "a VARCHAR(20) COLLATE utf8mb4_general_ci UNIQUE, b INT UNIQUE, c VARCHAR(20), UNIQUE (c(5)), d INT, e INT,
         UNIQUE (e, d)",
    );
    paste_remedies(&w, &assert_finds(&w, "archive", &["key-collation", "unique-key", "unique-key"]));
    assert_finds(&w, "archive", &[]);
}

#[test]
fn a_restore_needs_a_value_for_each_required_column_of_the_source() {
    let w = pair("a INT NOT NULL, b INT NOT NULL DEFAULT 1, c INT, d INT", "c BIGINT, d DATE");
    assert_finds(&w, "restore", &["extra-column", "narrower-column"]);
}

#[test]
fn missing_tables_views_and_other_engines_are_named() {
    let mut w = World::new();
    w.create_each(
        "CREATE TABLE posts (id INT PRIMARY KEY); CREATE TABLE tags (id INT PRIMARY KEY, post_id INT, KEY (post_id));
         CREATE TABLE logs (id INT PRIMARY KEY, post_id INT, KEY (post_id)) ENGINE = MyISAM",
        "CREATE VIEW posts AS SELECT 1 AS id; CREATE TABLE logs (id INT PRIMARY KEY, post_id INT)",
    );
    w.job("posts", "id < 9", [relation("tags", "post_id", []), relation("logs", "post_id", [])]);
    assert_finds(&w, "archive", &["not-base-table", "missing-table", "not-innodb"]);
    w.run("validate").assert_says(&format!("rowferry prepare --job job --apply -c {}", w.write_config().display()));

    w.job("post", "id < 9", []);
    assert_finds(&w, "purge", &["missing-table"]);
    w.run("validate").assert_says("Did you mean posts?");

    w.job("posts", "id < 9", []);
    w.config["destination"]["database"] = json!("nowhere");
    assert_finds(&w, "archive", &["missing-schema"]);
}

#[test]
fn the_key_must_be_the_real_one_as_the_database_spells_it() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE a (ID INT PRIMARY KEY, u INT NOT NULL UNIQUE); CREATE TABLE b (x INT, y INT, PRIMARY KEY (x, y));
         CREATE TABLE c (u INT NOT NULL UNIQUE, v INT NOT NULL UNIQUE, n INT UNIQUE); CREATE TABLE d (id INT);
         CREATE TABLE e (id DOUBLE PRIMARY KEY)",
    );
    for (table, key, expected) in [
        ("a", json!("id"), &["key-capitals"][..]),
        ("a", json!("u"), &["wrong-key"]),
        ("b", json!("x"), &["wrong-key"]),
        ("b", json!(["y", "x"]), &[]),
        ("c", json!("v"), &[]),
        ("c", json!("n"), &["wrong-key"]),
        ("d", json!("id"), &["wrong-key"]),
        ("e", json!("id"), &["key-type"]),
    ] {
        w.job(table, "1=1", [])["primary_key"] = key;
        assert_finds(&w, "archive", expected);
    }
    w.destination.sql("ALTER TABLE b DROP PRIMARY KEY");
    w.job("b", "1=1", [])["primary_key"] = json!(["x", "y"]);
    paste_remedies(&w, &assert_finds(&w, "archive", &["wrong-key"]));
    assert_finds(&w, "archive", &[]);
}

#[test]
fn triggers_count_on_the_side_and_in_the_mode_that_would_fire_them() {
    let w = pair("v INT", "v INT");
    let trigger = |event: &str| format!("CREATE TRIGGER on_{event} AFTER {event} ON t FOR EACH ROW SET @seen = 1");
    w.source.sql(&[trigger("delete"), trigger("insert"), trigger("update")].join("; "));
    assert_finds(&w, "copy-only", &[]);
    assert_finds(&w, "purge", &["delete-trigger"]);
    assert_finds(&w, "archive --force-triggers", &["delete-trigger?"]);
    assert_finds(&w, "restore", &["insert-trigger"]);
    assert_finds(&w, "restore --force-triggers", &["insert-trigger?"]);

    w.destination.sql(&trigger("insert"));
    paste_remedies(&w, &assert_finds(&w, "copy-only --force-triggers", &["insert-trigger"]));
    assert_finds(&w, "copy-only", &[]);
}
