use crate::catalogue::keys::{self, KeyKind};
use crate::harness::*;

/// Roots and children with this kind of key, in batches so small that paging and the position depend on it.
fn keyed_by(mut w: World, kind: &KeyKind) -> World {
    let (key, link) = (kind.columns("k"), kind.columns("r"));
    let (own, name) = (kind.definitions("k", "NOT NULL"), kind.name);
    w.create(&format!(
        "CREATE TABLE {name}_roots (n INT, {own}, PRIMARY KEY ({key}));
         CREATE TABLE children (n INT, {own}, {links}, PRIMARY KEY ({key}), FOREIGN KEY ({link}) REFERENCES {name}_roots ({key}))",
        links = kind.definitions("r", "NULL"),
        key = key.join(", "),
        link = link.join(", "),
    ));
    w.source.load(&format!(
        "INSERT INTO {name}_roots SELECT n, {own} FROM {}; INSERT INTO children SELECT n, {own}, {} FROM {}",
        numbers(40),
        kind.values("1 + n % 40").join(", "),
        numbers(80),
        own = kind.values("n").join(", "),
    ));
    let children = relation("children", "", []).with("primary_key", &key).with("foreign_key", link);
    w.job(&format!("{name}_roots"), "n % 4 > 0", [children])["primary_key"] = json!(key);
    w.config["processing"]["batch_size"] = json!(7);
    w.expect(&[(&format!("{name}_roots"), "n % 4 > 0"), ("children", "(1 + n) % 4 > 0")]);
    w
}

#[test]
fn every_type_of_key_serves_for_roots_and_children_across_crashes() {
    let tracking = Db::fresh(&Server::destination(), "tracking");
    for kind in keys::all() {
        eprintln!("key: {}", kind.name);
        let mut w = keyed_by(World::new(), &kind);
        w.config["destination"]["job_schema"] = json!(tracking.name);
        // It leaves its rows, so only the order of the keys takes it past them.
        w.assert_copied(&w.run("copy-only"));
        w.destination.load(&format!("DELETE FROM children; DELETE FROM {}_roots", kind.name));
        w.crash_after_delete();
        w.crash_before_delete();
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn timestamp_keys_in_the_hour_that_daylight_saving_repeats_are_told_apart() {
    let source = Server::start(&[]);
    // Clocks go back an hour at 1603587600.
    source.sql(
        "INSERT INTO mysql.time_zone VALUES (1, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Shifting', 1);
         INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'W'), (1, 1, 7200, 1, 'S');
         INSERT INTO mysql.time_zone_transition VALUES (1, 1585443600, 1), (1, 1603587600, 0)",
    );
    let mut w = World::on(source, Server::destination());
    w.create(
        "CREATE TABLE readings (id TIMESTAMP NOT NULL PRIMARY KEY, n INT);
         CREATE TABLE notes (id TIMESTAMP NOT NULL PRIMARY KEY, reading TIMESTAMP NULL, n INT, KEY (reading))",
    );
    w.source.load(&format!(
        "SET time_zone = '+00:00'; INSERT INTO readings SELECT FROM_UNIXTIME(1603587600 + (n - 18) * 300), n FROM {};
         INSERT INTO notes SELECT id, id, n FROM readings; SET GLOBAL time_zone = 'Shifting'",
        numbers(36)
    ));
    // Of two readings that print alike, this takes sometimes the first, sometimes the second, sometimes both.
    let filter = "n % 5 > 1";
    w.job("readings", &format!("{filter} AND id >= '2020-10-25 01:00:00'"), [relation("notes", "reading", [])]);
    w.config["processing"]["batch_size"] = json!(2);
    w.expect(&[("readings", filter), ("notes", filter)]);
    w.assert_copied(&w.run("copy-only"));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_child_belongs_to_the_parent_that_its_collation_says() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY);
         CREATE TABLE notes (id INT PRIMARY KEY, user VARCHAR(9) COLLATE utf8mb4_general_ci, parent INT,
           FOREIGN KEY (user) REFERENCES users (id), FOREIGN KEY (parent) REFERENCES notes (id))",
    );
    w.source.load(
        "INSERT INTO users VALUES ('ann'), ('bob');
         INSERT INTO notes VALUES (1, 'ANN', NULL), (2, 'änn ', 1), (3, 'bob', NULL)",
    );
    w.job("users", "id = 'ann'", [relation("notes", "user", [relation("notes", "parent", [])])]);
    w.expect(&[("users", "id = 'ann'"), ("notes", "id < 3")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_unique_key_serves_a_table_without_a_primary_key() {
    let mut w = World::new();
    w.create("CREATE TABLE t (other INT NOT NULL UNIQUE, id VARCHAR(9) NOT NULL, UNIQUE KEY by_id (id))");
    w.source.load(&format!("INSERT INTO t SELECT n, 999 - n FROM {}", numbers(200)));
    w.job("t", "other % 2", []);
    w.expect(&[("t", "other % 2")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn composite_keys_of_integers_that_a_double_cannot_tell_apart_are_exact() {
    let mut w = World::new();
    w.create("CREATE TABLE t (a BIGINT UNSIGNED, b BIGINT, n INT, PRIMARY KEY (a, b))");
    w.source.load(&format!(
        "INSERT INTO t SELECT a, b, n FROM (SELECT n, 18446744073709551615 - n % 7 AS a, -9223372036854775807 + CAST(n AS SIGNED) AS b FROM {0}
         UNION ALL SELECT n, 9223372036854775805 + CAST(n % 7 AS UNSIGNED), 9223372036854775807 - n FROM {0}
         UNION ALL SELECT n, n % 7, 25 - CAST(n AS SIGNED) FROM {0}) mixed",
        numbers(50)
    ));
    w.job("t", "n % 2", []);
    w.config["jobs"]["job"]["primary_key"] = json!(["a", "b"]);
    w.expect(&[("t", "n % 2")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn long_descending_and_partitioned_keys_serve() {
    for definition in [
        "(id VARCHAR(700) NOT NULL, n INT, PRIMARY KEY (id))",
        "(id VARCHAR(700) NOT NULL, n INT, PRIMARY KEY (id DESC))",
        "(id VARCHAR(700) NOT NULL, n INT, PRIMARY KEY (id)) PARTITION BY KEY (id) PARTITIONS 3",
    ] {
        let mut w = World::new();
        w.create(&format!("CREATE TABLE t {definition}"));
        w.source.load(&format!("INSERT INTO t SELECT CONCAT(REPEAT('é', 690), n), n FROM {}", numbers(200)));
        w.job("t", "n % 2", []);
        w.expect(&[("t", "n % 2")]);
        w.crash_after_delete();
        w.assert_moved(&w.run("archive"));
    }
}
