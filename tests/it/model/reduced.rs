//! What random trials have found, each reduced to a few rows.

use crate::harness::*;

/// Archives what is left of the job, and restores one root. The source must then be as it was for the rows given.
#[track_caller]
fn assert_comes_back_as_it_left(w: &World, key: u32, rows: &[(&str, &str)]) {
    let before = w.rows_where(&w.source, rows);
    w.run("archive").assert_ok();
    let restore = w.run(&format!("restore --key {key} --yes"));
    assert_eq!(w.rows_where(&w.source, rows), before, "{restore}");
    restore.assert_ok();
    w.run("audit").assert_ok();
}

#[test]
fn a_shared_row_does_not_wait_for_a_parent_that_has_only_a_copy_in_the_archive() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE accounts (id INT PRIMARY KEY, closed BOOL);
         CREATE TABLE transfers (id INT PRIMARY KEY, payer INT, payee INT, KEY (payer), KEY (payee))",
    );
    w.source.sql("INSERT INTO accounts VALUES (1, TRUE), (2, FALSE); INSERT INTO transfers VALUES (1, 1, 2)");
    w.job("accounts", "closed", [relation("transfers", "payer", []), relation("transfers", "payee", [])]);
    w.run("copy-only").assert_ok();
    w.source.sql("UPDATE accounts SET closed = NOT closed");
    assert_comes_back_as_it_left(&w, 2, &[("transfers", "TRUE")]);
}

#[test]
fn a_deleted_row_that_was_copied_with_another_parent_does_not_come_back() {
    let mut w = World::new();
    w.create("CREATE TABLE posts (id INT PRIMARY KEY, closed BOOL, answers INT, KEY (answers))");
    w.source.sql("INSERT INTO posts VALUES (1, FALSE, NULL), (2, TRUE, 1)");
    w.job("posts", "closed", [relation("posts", "answers", [])]);
    w.run("copy-only").assert_ok();
    w.source.sql("DELETE FROM posts WHERE id = 2; UPDATE posts SET closed = TRUE");
    assert_comes_back_as_it_left(&w, 1, &[("posts", "TRUE")]);
}

fn copied_and_then_killed_before_the_delete() -> World {
    let mut w = World::shop(2);
    w.run("copy-only").assert_ok();
    w.crash_before_delete();
    w
}

#[test]
fn a_child_deleted_after_copy_only_and_a_killed_run_does_not_come_back() {
    let w = copied_and_then_killed_before_the_delete();
    w.source.sql("DELETE FROM items WHERE id = 10; UPDATE orders SET status = 'open' WHERE id = 2");
    assert_comes_back_as_it_left(&w, 1, &[("items", "order_id = 1")]);
}

#[test]
fn a_root_changed_after_copy_only_and_a_killed_run_is_no_conflict() {
    let w = copied_and_then_killed_before_the_delete();
    w.source.sql("UPDATE orders SET note = 'changed' WHERE id = 1");
    assert_comes_back_as_it_left(&w, 1, &[("orders", "id = 1")]);
}

#[test]
fn an_archived_row_under_a_shared_parent_is_not_taken_for_an_outdated_copy() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE posts (id INT PRIMARY KEY, closed BOOL, answers INT, KEY (answers));
         CREATE TABLE tags (id INT PRIMARY KEY, post INT, KEY (post))",
    );
    w.source.sql("INSERT INTO posts VALUES (1, TRUE, NULL), (9, TRUE, 1); INSERT INTO tags VALUES (90, 9)");
    w.job("posts", "closed", [relation("posts", "answers", []), relation("tags", "post", [])]);
    w.run("copy-only").assert_ok();
    w.source.sql("UPDATE posts SET closed = FALSE WHERE id = 1");
    w.run("archive").assert_ok();
    w.source.sql("UPDATE posts SET closed = TRUE");
    let run = w.run("archive");
    assert_eq!(w.destination.column("SELECT id FROM tags"), ["90"], "{run}");
}

#[test]
fn a_deleted_child_does_not_come_back_after_the_copy_of_its_root_was_taken_back() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE posts (id INT PRIMARY KEY, closed BOOL, edits INT);
         CREATE TABLE tags (id INT PRIMARY KEY, post INT, KEY (post))",
    );
    w.source.sql("INSERT INTO posts VALUES (1, TRUE, 0), (2, FALSE, 0); INSERT INTO tags VALUES (10, 1)");
    w.job("posts", "closed", [relation("tags", "post", [])]);
    w.run("copy-only").assert_ok();
    w.source.sql("UPDATE posts SET closed = TRUE, edits = 1");
    w.crash_before_delete();
    w.source.sql("UPDATE posts SET closed = FALSE WHERE id = 1");
    w.run("archive").assert_ok();
    w.source.sql("DELETE FROM tags; UPDATE posts SET closed = TRUE");
    assert_comes_back_as_it_left(&w, 1, &[("tags", "TRUE")]);
}
