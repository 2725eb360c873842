//! Older copies give way to the rows as they leave the source, and are kept in the versions tables.

use crate::harness::*;

const CHANGES: &str = "UPDATE orders SET note = 'changed' WHERE id = 1; DELETE FROM items WHERE id = 20;
    UPDATE items SET order_id = 28 WHERE id = 40; UPDATE shipments SET order_id = 3 WHERE order_id = 5";

fn copied_and_changed() -> World {
    let mut w = World::shop(30);
    w.config["processing"]["batch_size"] = json!(5);
    w.assert_copied(&w.run("copy-only"));
    w.source.sql(CHANGES);
    w.expect_orders("status = 'closed'");
    w
}

#[track_caller]
fn assert_versions_kept(w: &World) {
    let kept = |columns, table| w.destination.sql(&format!("SELECT {columns} FROM {table}__versions ORDER BY id"));
    assert_eq!(kept("id, note, _rowferry_reason", "orders"), [["1", "note 1", "changed"]]);
    assert_eq!(kept("id, order_id", "items"), [["20", "2"], ["40", "4"]]);
    assert_eq!(kept("id, _rowferry_reason", "parcels"), [["50", "gone"], ["51", "gone"]]);
    w.run("audit").assert_ok().assert_says("kept in versions tables");
}

#[test]
fn after_copy_only_the_archive_gets_the_rows_as_they_left_and_a_restore_invents_none() {
    let w = copied_and_changed();
    w.assert_moved(w.run("archive").assert_says("orders__versions"));
    assert_versions_kept(&w);
    w.run("restore --where 1=1 --yes").assert_ok();
    assert_eq!(w.rows(&w.source), w.expected.before);
    assert_versions_kept(&w);
}

#[test]
fn copy_only_brings_its_own_copies_up_to_date() {
    let w = copied_and_changed();
    w.assert_copied(&w.run("copy-only"));
    assert_versions_kept(&w);
    w.assert_moved(&w.run("archive"));
    assert_versions_kept(&w);
}

#[test]
fn a_run_that_is_killed_at_any_write_while_copies_give_way_is_finished_by_the_next() {
    for stop_at in 0.. {
        let mut w = copied_and_changed();
        w.config["processing"] = json!({"batch_size": 50, "workers": 1});
        let (source, destination) = (w.proxy_source(), w.proxy_destination());
        let seen = std::sync::atomic::AtomicUsize::new(0);
        let trap = Trap::across(&[&source, &destination], move |statement| {
            (statement.is_commit() || statement.is_delete())
                && seen.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == stop_at
        });
        let run = w.start("archive");
        let Some(held) = trap.wait_while(&run) else { return assert!(stop_at >= 8, "only {stop_at} writes were seen") };
        run.kill();
        held.cut();
        w.assert_moved(&w.run("archive"));
        assert_versions_kept(&w);
    }
}

#[test]
fn audit_reads_the_versions_too() {
    let w = copied_and_changed();
    w.assert_moved(&w.run("archive"));
    w.destination.sql("UPDATE orders__versions SET note = 'x'; DELETE FROM items__versions WHERE id = 20");
    w.run("audit").assert_code(5).assert_says("1 row changed (1)").assert_says("1 row removed (20)");
}

#[test]
fn a_copy_gives_way_on_another_unique_key_and_to_another_spelling_of_its_key() {
    let mut w = World::new();
    w.create("CREATE TABLE users (id VARCHAR(9) PRIMARY KEY, mail VARCHAR(9) UNIQUE, old BOOL)");
    w.source.sql("INSERT INTO users VALUES ('ann', 'a', 1), ('bob', 'b', 1), ('cy', 'c', 1)");
    w.job("users", "old", []);
    w.run("copy-only").assert_ok();
    w.source.sql(
        "UPDATE users SET id = 'ANN' WHERE id = 'ann'; UPDATE users SET mail = 'x', old = 0 WHERE id = 'bob';
        UPDATE users SET mail = 'b' WHERE id = 'cy'",
    );
    w.expect(&[("users", "old")]);
    w.assert_moved(&w.run("archive"));
    assert_eq!(
        w.destination.column("SELECT CONCAT(id, mail) FROM users__versions ORDER BY id"),
        ["anna", "bobb", "cyc"]
    );
    w.run("audit").assert_ok();
}

#[test]
fn a_row_that_another_family_has_taken_along_stays_in_the_archive() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY);
         CREATE TABLE mails (id INT PRIMARY KEY, sender INT, receiver INT, KEY (sender), KEY (receiver))",
    );
    w.source.sql("INSERT INTO users VALUES (1), (2); INSERT INTO mails VALUES (7, 1, 2), (8, 1, 2)");
    w.job("users", "1=1", [relation("mails", "sender", []), relation("mails", "receiver", [])]);
    w.config["processing"] = json!({"batch_size": 1, "workers": 1});
    w.run("copy-only").assert_ok();
    w.source.sql("DELETE FROM mails WHERE id = 8");
    w.expect_everything();
    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.column("SELECT id FROM mails__versions"), ["8"]);
}

#[test]
fn a_versions_table_follows_the_columns_of_its_table_with_the_least_grants() {
    let mut w = copied_and_changed();
    let user = w.destination.account(&[]);
    let script = w.run("prepare --json").json()["grants"]["destination"].take();
    w.config["destination"] = w.destination.config().with("user", &user).with("password", &user);
    let grants = script.as_array().unwrap().iter().map(|grant| grant.as_str().unwrap().replace("ferry", &user));
    let (versions, others): (Vec<_>, Vec<_>) = grants.partition(|grant| grant.contains("orders__versions"));
    w.destination.sql(&others.join(" "));
    w.assert_copied(&w.run("copy-only"));

    for side in [&w.source, &w.destination] {
        side.sql("ALTER TABLE orders MODIFY note VARCHAR(200), ADD due DATE");
    }
    w.source.sql("UPDATE orders SET note = REPEAT('x', 200), due = '2020-01-01' WHERE id = 1");
    let refused = w.run("copy-only");
    let remedy = refused.assert_code(1).stderr.lines().find(|line| line.starts_with("GRANT")).unwrap().to_owned();
    assert_eq!(versions, [remedy.as_str()]);
    w.destination.sql(&remedy);
    w.run("copy-only").assert_ok();
    w.source.sql("UPDATE orders SET note = '' WHERE id = 1");
    w.run("archive").assert_ok();
    let kept = w.destination.sql("SELECT LENGTH(note), due FROM orders__versions ORDER BY _rowferry_id");
    assert_eq!(kept, [["6", "NULL"], ["7", "NULL"], ["200", "2020-01-01"]]);
    w.run("audit").assert_ok();
}

#[test]
fn a_copy_from_a_replica_gives_way_to_its_primary_and_one_from_another_source_does_not() {
    let w = World::on(Server::source(), Server::start(&[]));
    let w = w.with_shop(9, "RESTRICT");
    let other = Server::start(&["--read-only"]);
    let copy = w.source.copy_to(&other, &w.source.name);
    let mut from_copy = w.other_source();
    from_copy.config["source"] = copy.config();
    from_copy.run("copy-only").assert_ok();
    w.source.sql("UPDATE orders SET note = 'changed' WHERE id IN (1, 3)");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.column("SELECT note FROM orders__versions"), ["note 1"]);

    other.sql("SET GLOBAL read_only = OFF");
    copy.sql("UPDATE orders SET status = IF(id = 3, 'closed', 'open')");
    from_copy.run("copy-only").assert_ok();
    w.source.sql("UPDATE orders SET status = 'closed' WHERE id = 3");
    w.run("archive").assert_code(5).assert_says("came from another source");
}

#[test]
fn the_remedy_for_a_key_that_is_used_again_keeps_both_families_apart() {
    let mut w = World::shop(9);
    w.assert_moved(&w.run("archive"));
    w.source.sql("INSERT INTO orders VALUES (1, 'closed', 'a new order'); INSERT INTO items VALUES (900, 1, 'new')");
    let refused = w.run("archive");
    let remedy = refused.assert_code(5).stderr.lines().find(|line| line.starts_with("on_conflict")).unwrap().to_owned();
    let remedy: serde_json::Map<String, Value> = serde_yaml::from_str(&remedy).unwrap();
    w.config["jobs"]["job"].as_object_mut().unwrap().extend(remedy);
    w.run("archive").assert_ok();

    assert_eq!(w.destination.column("SELECT id FROM items WHERE order_id = 1"), ["900"]);
    assert_eq!(w.destination.sql("SELECT note, _rowferry_reason FROM orders__versions"), [["note 1", "conflict"]]);
    let counts = ["items__versions", "shipments__versions", "parcels__versions", "parcels"]
        .map(|table| w.destination.count(table));
    assert_eq!(counts, [3, 1, 2, 10]);
    w.run("audit").assert_ok();
    w.run("restore --key 1 --yes").assert_ok();
}

#[test]
fn a_restore_says_that_a_child_has_given_way_to_another_row_with_its_key() {
    let mut w = World::shop(9);
    w.config["jobs"]["job"]["on_conflict"] = json!("keep_both");
    w.assert_moved(&w.run("archive"));
    w.source.sql("INSERT INTO orders VALUES (99, 'closed', 'new'); INSERT INTO items VALUES (20, 99, 'new')");
    w.run("archive").assert_ok();
    w.run("restore --key 2").assert_code(2).assert_says("stay in items__versions");
    w.run("restore --key 2 --yes").assert_code(7).assert_says("stay in items__versions");
    assert_eq!(w.source.count("items WHERE order_id = 2"), 2);
    w.run("restore --key 1 --key 99 --yes").assert_ok();
}

#[test]
fn a_restore_says_that_a_root_was_only_copied_before_it_was_deleted() {
    let w = World::shop(9);
    w.assert_copied(&w.run("copy-only"));
    w.run("purge").assert_ok();
    w.run("restore --key 1").assert_code(2).assert_says("copied by copy-only");
    w.run("restore --key 1 --yes").assert_ok().assert_says("copied by copy-only");
}

#[test]
fn a_copy_that_was_deleted_as_outdated_and_written_again_raises_no_alarm() {
    let w = copied_and_changed();
    w.destination.load("DELETE FROM orders WHERE id = 1");
    w.run("audit").assert_code(5);
    w.assert_moved(&w.run("archive"));
    w.run("audit").assert_ok();
}

#[test]
fn a_child_that_the_application_deletes_after_a_crash_does_not_stay_in_the_family() {
    let mut w = World::shop(30);
    w.crash_before_delete();
    w.source.sql("DELETE FROM items WHERE id = 20");
    w.expect_orders("status = 'closed'");
    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.column("SELECT sku FROM items__versions"), ["sku 20."]);
    w.run("audit").assert_ok();
}
