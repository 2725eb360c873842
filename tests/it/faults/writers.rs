//! The application writes while a batch is under way.

use crate::harness::*;

/// Tries a write just before the delete. If it is acknowledged, `proof` must find it on one side afterwards.
fn race(w: &mut World, write: &str, proof: &str) {
    let (run, delete) = w.start_until_delete("archive");
    let acknowledged = w.source.write(write);
    delete.pass();
    let run = run.wait();
    assert_eq!(w.source.count(proof) + w.destination.count(proof), usize::from(acknowledged), "{run}");
    run.assert_ok();
}

#[test]
fn an_update_just_before_the_delete_is_not_lost() {
    race(&mut World::shop(30), "UPDATE items SET sku = 'late' WHERE id = 10", "items WHERE sku = 'late'");
}

#[test]
fn a_root_that_is_reopened_just_before_the_delete_is_not_lost() {
    race(&mut World::shop(30), "UPDATE orders SET status = 'late' WHERE id = 1", "orders WHERE status = 'late'");
}

#[test]
fn a_child_added_just_before_the_delete_is_not_lost_to_a_cascade() {
    let mut w = World::new().with_shop(30, "CASCADE");
    race(&mut w, "INSERT INTO parcels VALUES (9000, 1000001)", "parcels WHERE id = 9000");
}

#[test]
fn a_child_added_through_a_secondary_key_is_not_lost_to_a_cascade() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(9) NOT NULL UNIQUE);
         CREATE TABLE notes (id INT PRIMARY KEY, login VARCHAR(9), FOREIGN KEY (login) REFERENCES users (login) ON DELETE CASCADE)",
    );
    w.source.load("INSERT INTO users VALUES (1, 'a'), (2, 'b'); INSERT INTO notes VALUES (1, 'a'), (2, 'b')");
    w.job("users", "id = 1", [relation("notes", "login", []).with("references", "login")]);
    race(&mut w, "INSERT INTO notes VALUES (9000, 'a')", "notes WHERE id = 9000");
}

#[test]
fn a_child_added_through_an_index_that_only_begins_like_the_key_is_not_lost_to_a_cascade() {
    let mut w = World::new();
    // The constraint uses the secondary index, although the primary key alone identifies the parent.
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY, tenant INT NOT NULL, UNIQUE KEY (tenant, id));
         CREATE TABLE notes (id INT PRIMARY KEY, tenant INT, user_id INT,
           FOREIGN KEY (tenant, user_id) REFERENCES users (tenant, id) ON DELETE CASCADE)",
    );
    w.source.load("INSERT INTO users VALUES (1, 5), (2, 5); INSERT INTO notes VALUES (1, 5, 1), (2, 5, 2)");
    let notes =
        relation("notes", "", []).with("foreign_key", ["tenant", "user_id"]).with("references", ["tenant", "id"]);
    w.job("users", "id = 1", [notes]);
    race(&mut w, "INSERT INTO notes VALUES (9000, 5, 1)", "notes WHERE id = 9000");
}

#[test]
fn a_child_added_where_no_constraint_keeps_it_out_goes_with_its_family() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE posts (id INT PRIMARY KEY); CREATE TABLE tags (id INT PRIMARY KEY, post_id INT, KEY (post_id))",
    );
    w.source.load("INSERT INTO posts VALUES (1), (2); INSERT INTO tags VALUES (1, 1), (2, 2)");
    w.job("posts", "id = 1", [relation("tags", "post_id", [])]);
    race(&mut w, "INSERT INTO tags VALUES (9000, 1)", "tags WHERE id = 9000");
    assert_eq!(w.destination.column("SELECT id FROM tags ORDER BY id"), ["1", "9000"]);
}

/// Starts a run, and lets the application write before the first locking read that names `table`.
fn write_before_locking(w: &mut World, table: &'static str, write: &str) -> Process {
    let trap = w.proxy_source().trap(move |s| {
        let sql = s.sql();
        sql.contains("FOR UPDATE") && sql.contains(table) && !sql.contains("LIMIT 0")
    });
    let run = w.start("archive");
    let held = trap.wait(&run);
    assert!(w.source.write(write));
    w.expect_orders(w.config["jobs"]["job"]["where"].clone().as_str().unwrap());
    held.pass();
    run
}

#[test]
fn a_root_that_is_reopened_between_the_scan_and_the_lock_stays() {
    let mut w = World::shop(30);
    let run = write_before_locking(&mut w, "`orders`", "UPDATE orders SET status = 'open' WHERE id = 4");
    w.assert_moved(&run.wait());
}

#[test]
fn a_child_that_moves_to_a_live_parent_while_its_family_is_being_locked_stays() {
    let mut w = World::shop(30);
    let run = write_before_locking(&mut w, "`shipment_id`", "UPDATE parcels SET shipment_id = 1000003 WHERE id = 10");
    w.assert_moved(&run.wait());
}

#[test]
fn a_subquery_that_stops_matching_while_the_family_is_being_locked_keeps_the_root() {
    let mut w = World::shop(30);
    w.config["jobs"]["job"]["where"] =
        json!("status = 'closed' AND NOT EXISTS (SELECT 1 FROM items WHERE order_id = orders.id AND sku = 'on hold')");
    let run = write_before_locking(&mut w, "`order_id`", "UPDATE items SET sku = 'on hold' WHERE id = 40");
    w.assert_moved(&run.wait());
}

/// Locks each of these rows, and its entry in the index, without waiting.
#[track_caller]
fn assert_free(w: &World, rows: &[(&str, &str, &str)]) {
    for (table, index, condition) in rows {
        let all = w.source.count(&format!("{table} WHERE {condition}"));
        let free = w.source.count(&format!("{table} FORCE INDEX ({index}) WHERE {condition} FOR UPDATE SKIP LOCKED"));
        assert!(all > 0 && free == all, "{free} of {all} rows of {table} are free");
    }
}

/// Tables this small tempt the server to scan an index.
#[test]
fn rows_that_stay_are_not_locked() {
    for command in ["archive", "purge"] {
        let mut w = World::shop(60);
        w.source.sql("ANALYZE TABLE orders, items, shipments, parcels");
        let (run, delete) = w.start_until_delete(command);
        assert_free(
            &w,
            &[
                ("orders", "PRIMARY", "id % 3 = 0"),
                ("items", "order_id", "order_id % 3 = 0"),
                ("shipments", "order_id", "order_id % 3 = 0"),
                ("parcels", "shipment_id", "(shipment_id - 1000000) % 3 = 0"),
            ],
        );
        delete.pass();
        run.wait().assert_ok();
    }
}

#[test]
fn rows_with_composite_keys_that_stay_are_neither_locked_nor_waited_for() {
    for (roots, rows) in [("id % 9", 60), ("id = 4", 60), ("id % 9", 3000)] {
        let mut w = World::new();
        w.create(
            "CREATE TABLE users (tenant INT, id INT, name CHAR(1), PRIMARY KEY (tenant, id));
             CREATE TABLE notes (tenant INT, n INT, user_id INT, body CHAR(1), PRIMARY KEY (tenant, n), KEY author (tenant, user_id),
               FOREIGN KEY (tenant, user_id) REFERENCES users (tenant, id))",
        );
        w.source.load(&format!(
            "INSERT INTO users SELECT n % 2, n, 'a' FROM {}; INSERT INTO notes SELECT tenant, id, id, 'a' FROM users",
            numbers(rows)
        ));
        w.source.sql("ANALYZE TABLE users, notes");
        let notes = relation("notes", "", []).with("foreign_key", ["tenant", "user_id"]);
        w.job("users", roots, [notes.with("primary_key", ["tenant", "n"])]);
        w.config["jobs"]["job"]["primary_key"] = json!(["tenant", "id"]);
        w.config["processing"] = json!({"batch_size": rows});
        let mut application = w.source.session();
        application.sql("BEGIN; UPDATE users SET name = 'b' WHERE tenant = 0 AND id = 18; UPDATE notes SET body = 'b' WHERE tenant = 0 AND n = 18");
        let (run, delete) = w.start_until_delete("archive");
        assert_free(
            &w,
            &[("users", "PRIMARY", "id % 9 = 0 AND id <> 18"), ("notes", "author", "user_id % 9 = 0 AND n <> 18")],
        );
        delete.pass();
        run.wait().assert_ok();
        assert_eq!(w.source.count(&format!("users WHERE {roots}")), 0);
    }
}

#[test]
fn parents_that_stay_are_not_locked_through_the_key_that_children_refer_to() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY, login INT NOT NULL UNIQUE);
         CREATE TABLE notes (id INT PRIMARY KEY, login INT, FOREIGN KEY (login) REFERENCES users (login))",
    );
    w.source
        .load(&format!("INSERT INTO users SELECT n, n FROM {}; INSERT INTO notes SELECT * FROM users", numbers(50)));
    w.job("users", "id % 9", [relation("notes", "login", []).with("references", "login")]);
    let (run, delete) = w.start_until_delete("archive");
    assert_free(&w, &[("users", "login", "login % 9 = 0"), ("notes", "login", "login % 9 = 0")]);
    delete.pass();
    run.wait().assert_ok();
}

#[test]
fn a_run_does_not_wait_for_live_rows_that_the_application_holds() {
    for (command, judge) in [("archive", World::assert_moved as fn(&World, &Outcome)), ("purge", World::assert_purged)]
    {
        let w = World::shop(60);
        let mut application = w.source.session();
        application.sql(
            "BEGIN; UPDATE orders SET note = 'draft' WHERE id = 3; UPDATE items SET sku = 'draft' WHERE id = 30;
             UPDATE parcels SET id = 35 WHERE id = 30; INSERT INTO orders VALUES (5000, 'open', '')",
        );
        judge(&w, &w.run(command));
    }
}

#[test]
fn a_live_row_that_the_application_holds_in_a_table_of_keys_alone_keeps_nothing_back() {
    for (users, constraint) in [(12, ""), (1000, ", FOREIGN KEY (user_id) REFERENCES users (id)")] {
        let mut w = World::new();
        w.create(&format!(
            "CREATE TABLE users (id INT PRIMARY KEY);
             CREATE TABLE likes (user_id INT, post_id INT, PRIMARY KEY (user_id, post_id) {constraint})"
        ));
        w.source.load(&format!(
            "INSERT INTO users SELECT n FROM {}; INSERT INTO likes SELECT id, n FROM users, {}",
            numbers(users),
            numbers(5)
        ));
        w.source.sql("ANALYZE TABLE users, likes");
        w.job("users", "id % 7", [relation("likes", "user_id", []).with("primary_key", ["user_id", "post_id"])]);
        w.expect(&[("users", "id % 7"), ("likes", "user_id % 7")]);
        let mut application = w.source.session();
        application.sql("BEGIN; SELECT * FROM likes WHERE user_id = 7 AND post_id = 2 FOR UPDATE");
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_family_that_the_application_holds_goes_after_the_others() {
    let w = World::shop(6);
    let mut application = w.source.session();
    application.sql("BEGIN; UPDATE items SET sku = 'slow' WHERE id = 10");
    let run = w.start("archive");
    run.wait_until("the other families have gone", || w.source.count("orders WHERE status = 'closed'") == 1);
    application.sql("COMMIT");
    run.wait().assert_ok();
    assert_eq!(w.destination.count("items WHERE sku = 'slow'"), 1);
    assert_eq!(w.source.count("orders WHERE status = 'closed'"), 0);
}

#[test]
fn no_transaction_is_open_while_a_run_waits() {
    let mut w = World::shop(30);
    w.config["processing"] = json!({"batch_size": 5, "sleep_seconds": 3600});
    let run = w.start("archive");
    run.wait_until("the first batch has gone", || w.source.count("orders") == 25);
    for side in [&w.source, &w.destination] {
        side.sql("SET lock_wait_timeout = 20; LOCK TABLES orders WRITE, items WRITE, shipments WRITE, parcels WRITE");
    }
    run.signal("TERM");
    run.wait().assert_code(6);
}
