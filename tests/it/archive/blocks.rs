//! Roots that are held back.

use crate::harness::*;

/// The shop, where a dispute about an item keeps its order.
fn shop_with_disputes(constraint: &str) -> World {
    let mut w = World::shop(30);
    w.source.sql(&format!("CREATE TABLE disputes (id INT PRIMARY KEY, item_id BIGINT, KEY (item_id) {constraint})"));
    w.config["jobs"]["job"]["relations"][0]["relations"] =
        json!([relation("disputes", "item_id", []).with("action", "block")]);
    w
}

#[test]
fn a_blocked_root_stays_whole_is_reported_and_goes_once_it_is_free() {
    for constraint in ["", ", FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE CASCADE"] {
        let mut w = shop_with_disputes(constraint);
        w.source.sql("INSERT INTO disputes VALUES (1, 71), (2, 290), (3, NULL)");
        let all = std::mem::take(&mut w.expected);
        w.expect_orders("status = 'closed' AND id NOT IN (7, 29)");
        let run = w.run("archive");
        w.assert_moved(&run);
        run.assert_says("Skipped 2 rows of orders").assert_says("disputes");
        assert_eq!(w.source.count("disputes"), 3);

        w.source.sql("DELETE FROM disputes");
        w.expected = all;
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_root_that_is_blocked_itself_keeps_the_root_above_it_too() {
    let mut w = World::new();
    w.create("CREATE TABLE posts (id INT PRIMARY KEY, parent_id INT, FOREIGN KEY (parent_id) REFERENCES posts (id))");
    w.source.sql("CREATE TABLE pins (id INT PRIMARY KEY, post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id))");
    w.source.load("INSERT INTO posts VALUES (1, NULL), (2, 1), (3, NULL), (4, 3), (5, NULL)");
    w.source.sql("INSERT INTO pins VALUES (1, 2), (2, 2), (3, 5)");
    w.job(
        "posts",
        "id < 5",
        [relation("posts", "parent_id", []), relation("pins", "post_id", []).with("action", "block")],
    );
    w.expect(&[("posts", "id IN (3, 4)")]);
    w.run("dry-run").assert_says("pins");
    w.assert_moved(w.run("archive").assert_says("Skipped 2 rows of posts"));
    assert_eq!(w.destination.column("SELECT root_key FROM rowferry_held ORDER BY 1"), ["1", "2"]);
}

#[test]
fn purge_honours_a_block() {
    let mut w = shop_with_disputes("");
    w.source.sql("INSERT INTO disputes VALUES (1, 71)");
    w.expect_orders("status = 'closed' AND id <> 7");
    w.assert_purged(&w.run("purge"));
}

#[test]
fn a_blocker_that_comes_just_before_the_delete_without_a_constraint_keeps_its_root() {
    let mut w = shop_with_disputes("");
    let (run, delete) = w.start_until_delete("archive");
    w.source.sql("INSERT INTO disputes VALUES (1, 71)");
    delete.pass();
    let run = run.wait();
    let held = w.rows_where(
        &w.source,
        &[("orders", "id = 7"), ("items", "order_id = 7"), ("shipments", "order_id = 7"), ("parcels", "id DIV 10 = 7")],
    );
    assert_eq!(held.len(), 7);
    w.expected.selected = &w.expected.selected - &held;
    w.assert_moved(&run);
}

#[test]
fn a_blocker_that_is_leaving_too_does_not_block() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE charges (id INT PRIMARY KEY, refund_of INT, FOREIGN KEY (refund_of) REFERENCES charges (id))",
    );
    // 2 refunds 1 and both are old. 9 is recent, and keeps 5, which keeps 4.
    w.source.load("INSERT INTO charges VALUES (1, NULL), (2, 1), (4, NULL), (5, 4), (9, 5)");
    w.job("charges", "id < 9", [relation("charges", "refund_of", []).with("action", "block")]);
    w.expect(&[("charges", "id < 3")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_family_above_max_family_rows_is_held_back_and_one_at_the_limit_goes() {
    let mut w = World::shop(30);
    w.source.sql("INSERT INTO items VALUES (9001, 4, ''), (9002, 8, ''), (9003, 8, '')");
    w.config["processing"]["max_family_rows"] = json!(8);
    w.expect_orders("status = 'closed' AND id <> 8");
    let run = w.run("archive");
    w.assert_moved(&run);
    run.assert_says("max_family_rows");
}
