//! `restore`, `find` and `audit`: the way back, and the record of the way out.

mod gaps;
mod skipped;

use crate::harness::*;

fn archived_shop(orders: usize) -> (World, Rows) {
    let w = World::shop(orders);
    let original = w.rows(&w.source);
    w.assert_moved(&w.run("archive"));
    (w, original)
}

#[track_caller]
fn assert_all_back(w: &World, original: &Rows) {
    assert_eq!(&w.rows(&w.source), original);
    assert_eq!(w.rows(&w.destination), Rows::default());
}

/// Posts 1 to 4, each with the comment of its number. Vote 1 is on post 1 and comment 2, vote 2 on post 3 and comment 4.
fn diamond() -> (World, Rows) {
    let mut w = World::new();
    w.create(
        "CREATE TABLE posts (id INT PRIMARY KEY);
         CREATE TABLE comments (id INT PRIMARY KEY, post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id));
         CREATE TABLE votes (id INT PRIMARY KEY, post_id INT, comment_id INT,
           FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE CASCADE, FOREIGN KEY (comment_id) REFERENCES comments (id))",
    );
    w.source.load(
        "INSERT INTO posts VALUES (1), (2), (3), (4); INSERT INTO comments SELECT id, id FROM posts;
         INSERT INTO votes VALUES (1, 1, 2), (2, 3, 4)",
    );
    w.job(
        "posts",
        "1=1",
        [relation("votes", "post_id", []), relation("comments", "post_id", [relation("votes", "comment_id", [])])],
    );
    w.config["processing"]["batch_size"] = json!(1);
    let original = w.rows(&w.source);
    w.run("archive").assert_ok();
    (w, original)
}

#[test]
fn a_run_is_undone_whole_and_leaves_no_table_in_the_source() {
    let (w, original) = archived_shop(120);
    let tables = w.source.column("SHOW TABLES");
    w.run("restore --run 1 --yes").assert_ok().assert_says("would take them again");
    assert_all_back(&w, &original);
    assert_eq!(w.source.column("SHOW TABLES"), tables);
    assert_eq!(w.destination.count("archiver_job_log_1"), 0);
    w.run("restore --run 1 --yes").assert_ok().assert_says("nothing to restore");
}

#[test]
fn a_key_or_a_condition_brings_back_just_those_families() {
    let (mut w, original) = archived_shop(30);
    w.run("restore --key 1 --key 2 --yes").assert_ok();
    assert_eq!(w.source.column("SELECT id FROM orders WHERE id % 3 ORDER BY id"), ["1", "2"]);
    assert_eq!(w.destination.count("items WHERE order_id <= 2"), 0);
    w.config["jobs"]["job"]["where"] = json!("id < 0");
    let rest = w.run_args(&["restore", "--job", "job", "--where", "id > 2", "--yes"]);
    assert!(!rest.assert_ok().output().contains("take them again"));
    assert_all_back(&w, &original);
}

#[test]
fn without_an_answer_or_with_a_wrong_request_nothing_is_restored() {
    let (w, _) = archived_shop(9);
    let archive = w.rows(&w.destination);
    w.run("restore --key 1").assert_code(2).assert_says("--yes");
    w.run("restore --key 1x --yes").assert_code(2).assert_says("whole number");
    w.run("restore --key 1 --key 500 --yes").assert_code(1).assert_says("500");
    w.run("restore --run 7 --yes").assert_code(2).assert_says("no run 7");
    w.run_args(&["restore", "--job", "job", "--where", "1) OR (1", "--yes"]).assert_code(2).assert_says("--where");
    w.run("restore --where note=0 --yes").assert_code(3).assert_says("invalid-constant");
    assert_eq!(w.rows(&w.destination), archive);
}

#[test]
fn a_restore_that_would_fail_its_checks_says_so_before_it_asks() {
    let (w, _) = archived_shop(3);
    w.source.load("CREATE TRIGGER noted BEFORE INSERT ON orders FOR EACH ROW SET NEW.note = NEW.note");
    let refused = w.run("restore --key 1");
    assert!(!refused.assert_code(3).assert_says("--force-triggers").output().contains("[y/N]"));
    assert!(!refused.output().contains("error: error"));
}

#[test]
fn a_source_row_with_the_same_key_is_never_overwritten() {
    let (w, _) = archived_shop(9);
    w.source.load("INSERT INTO orders (id, status, note) VALUES (1, 'open', 'new')");
    let before = (w.rows(&w.source), w.rows(&w.destination));
    w.run("restore --key 1 --yes").assert_code(7).assert_says("row 1 of orders");
    assert_eq!((w.rows(&w.source), w.rows(&w.destination)), before);
}

#[test]
fn a_restore_that_is_killed_at_any_write_is_finished_by_the_same_command() {
    for stop_at in 0.. {
        let (mut w, original) = archived_shop(6);
        let (source, destination) = (w.proxy_source(), w.proxy_destination());
        let seen = std::sync::atomic::AtomicUsize::new(0);
        let trap = Trap::across(&[&source, &destination], move |statement| {
            (statement.is_commit() || statement.is_delete())
                && seen.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == stop_at
        });
        let run = w.start("restore --run 1 --yes");
        let Some(held) = trap.wait_while(&run) else {
            assert!(stop_at >= 5, "only {stop_at} writes were seen");
            return assert_all_back(&w, &original);
        };
        run.kill();
        held.cut();
        w.run("restore --run 1 --yes").assert_ok();
        assert_all_back(&w, &original);
        w.run("audit").assert_ok();
    }
}

#[test]
fn a_row_of_two_families_comes_back_with_the_second() {
    let (w, original) = diamond();
    w.run("restore --key 1 --yes").assert_ok();
    assert_eq!((w.source.count("votes"), w.destination.count("votes")), (0, 2));
    w.run("restore --key 2 --yes").assert_ok();
    assert_eq!(w.source.column("SELECT id FROM votes"), ["1"]);
    w.run("restore --run 1 --yes").assert_ok().assert_says("moves 2 rows of posts (5 rows including related rows)");
    assert_all_back(&w, &original);
    w.run("audit").assert_ok();
}

/// Job `job` archives people and job `films` archives films. Loan 1 is person 1's of film 1, and has a fee.
fn two_jobs(fees_under_people: &str) -> (World, Rows) {
    let mut w = World::new();
    w.create(
        "CREATE TABLE people (id INT PRIMARY KEY); CREATE TABLE films (id INT PRIMARY KEY);
         CREATE TABLE loans (id INT PRIMARY KEY, person_id INT, film_id INT,
           FOREIGN KEY (person_id) REFERENCES people (id), FOREIGN KEY (film_id) REFERENCES films (id));
         CREATE TABLE fees (id INT PRIMARY KEY, loan_id INT, FOREIGN KEY (loan_id) REFERENCES loans (id))",
    );
    w.source.load(
        "INSERT INTO people VALUES (1), (2); INSERT INTO films VALUES (1), (2);
         INSERT INTO loans VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1); INSERT INTO fees VALUES (1, 1)",
    );
    let loans = |key, action: &str| [relation("loans", key, [relation("fees", "loan_id", []).with("action", action)])];
    w.config["jobs"]["films"] = w.job("films", "id = 1", loans("film_id", "move")).clone();
    w.job("people", "id = 1", loans("person_id", fees_under_people));
    let original = w.rows(&w.source);
    w.run_args(&["archive", "--job", "films"]).assert_ok();
    w.run("archive").assert_ok();
    (w, original)
}

fn restore_first_root(w: &World, job: &str) -> Outcome {
    w.run_args(&["restore", "--job", job, "--key", "1", "--yes"])
}

#[test]
fn a_row_of_two_jobs_comes_back_with_the_second_in_either_order() {
    for [first, second] in [["job", "films"], ["films", "job"]] {
        let (w, original) = two_jobs("move");
        restore_first_root(&w, first).assert_ok().assert_says("archived row of another job");
        assert_eq!(w.destination.count("loans WHERE id = 1"), 1);
        restore_first_root(&w, second).assert_ok();
        assert_all_back(&w, &original);
        w.run_args(&["audit"]).assert_ok();
    }
}

#[test]
fn a_row_is_not_left_to_a_job_that_would_not_bring_back_its_children() {
    let (w, original) = two_jobs("block");
    restore_first_root(&w, "films").assert_code(7).assert_says("Skipped 1 row of films").assert_says("row 1 of people");
    restore_first_root(&w, "job").assert_ok();
    restore_first_root(&w, "films").assert_ok();
    assert_all_back(&w, &original);
}

#[test]
fn replies_come_back_after_what_they_answer() {
    let mut w = World::new();
    w.create("CREATE TABLE notes (id INT PRIMARY KEY, parent_id INT, FOREIGN KEY (parent_id) REFERENCES notes (id))");
    w.source.load("INSERT INTO notes VALUES (9, NULL), (5, 9), (2, 5), (7, NULL)");
    w.job("notes", "id = 9", [relation("notes", "parent_id", [])]);
    let original = w.rows(&w.source);
    w.run("archive").assert_ok();
    w.run("find --key 2").assert_ok().assert_says("is in the archive").assert_says("by run 1");
    w.run("restore --key 2 --yes").assert_code(7).assert_says("still in the archive");
    assert_eq!(w.source.count("notes"), 1);
    w.run("restore --key 9 --yes").assert_ok();
    assert_all_back(&w, &original);
}

#[test]
fn a_family_whose_lookup_row_is_gone_stays_in_the_archive_and_the_rest_come_back() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE kinds (id INT PRIMARY KEY);
         CREATE TABLE posts (id INT PRIMARY KEY, kind_id INT, FOREIGN KEY (kind_id) REFERENCES kinds (id))",
    );
    w.source.load("INSERT INTO kinds VALUES (1), (2); INSERT INTO posts VALUES (1, 1), (2, 2), (3, 1)");
    w.job("posts", "1=1", []);
    w.run("archive").assert_ok();
    w.source.load("DELETE FROM kinds WHERE id = 2");
    w.run("restore --run 1 --yes").assert_code(7).assert_says("Skipped 1 row of posts").assert_says("row 2 of kinds");
    assert_eq!(w.source.column("SELECT id FROM posts ORDER BY id"), ["1", "3"]);
    assert_eq!(w.destination.column("SELECT id FROM posts"), ["2"]);
}

#[test]
fn status_and_audit_answer_before_the_archive_exists() {
    let mut w = World::shop(3);
    w.config["destination"]["database"] = json!("not_made_yet");
    w.run("status").assert_ok().assert_says("never run");
    w.run("audit").assert_ok().assert_says("nothing in the archive");
}

#[test]
fn find_says_where_a_root_is_and_what_moved_it() {
    let (w, _) = archived_shop(120);
    let root = |key: &str| w.run(&format!("find --json --key {key}")).assert_ok().json()["roots"][0].clone();
    let batch = w.destination.value("SELECT id FROM rowferry_batch WHERE roots LIKE '%\"119\"%'");
    let moved = root("119");
    assert_eq!((&moved["in_source"], &moved["in_archive"]), (&json!(false), &json!(true)));
    assert_eq!(moved["moves"].as_array().unwrap().iter().map(|m| m["batch"].to_string()).collect::<Vec<_>>(), [batch]);
    assert_eq!((&root("3")["in_source"], &root("3")["moves"]), (&json!(true), &json!([])));
    w.run("find --key 999").assert_ok().assert_says("neither");

    w.run("restore --key 119 --yes").assert_ok();
    w.run("purge").assert_ok();
    let modes: Vec<Value> = root("119")["moves"].as_array().unwrap().iter().map(|m| m["mode"].clone()).collect();
    assert_eq!(modes, ["purge", "restore", "archive"]);
}

#[test]
fn audit_names_the_batch_table_and_key_of_a_changed_and_of_a_removed_row() {
    let (w, _) = archived_shop(120);
    w.run("audit").assert_ok().assert_says("intact");
    let parcel = w.destination.value("SELECT MAX(id) FROM parcels");
    w.destination.load(&format!("UPDATE orders SET note = 'x' WHERE id = 2; DELETE FROM parcels WHERE id = {parcel}"));
    let report = w.run("audit --json").assert_code(5).json();
    let damage = report["jobs"][0]["damage"].as_array().unwrap();
    let of = |table: &str| damage.iter().find(|damage| damage["table"] == table).unwrap();
    assert_eq!(damage.len(), 2);
    assert_eq!(of("orders")["changed_keys"], json!(["2"]));
    assert_eq!(
        of("orders")["batch"].to_string(),
        w.destination.value("SELECT id FROM rowferry_batch WHERE first_key = '1'")
    );
    assert_eq!(of("parcels")["removed_keys"], json!([parcel]));
    w.destination.load("ALTER TABLE items DROP sku");
    w.run("audit").assert_code(5).assert_says("column sku is missing from table items");
}

#[test]
fn restores_and_wider_tables_raise_no_alarm_and_hide_no_damage() {
    let mut w = World::new();
    w.create("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6, 2), at DATETIME, name VARCHAR(9) CHARACTER SET latin1, f FLOAT)");
    w.source.load(&format!(
        "INSERT INTO t SELECT n, n / 2, '2020-01-01 10:00:00', _latin1 0xE9, n / 7 FROM {}",
        numbers(20)
    ));
    w.job("t", "1=1", []);
    w.run("archive").assert_ok();
    w.run("restore --key 4 --key 5 --yes").assert_ok();
    w.source.load("UPDATE t SET price = 0 WHERE id = 4; DELETE FROM t WHERE id = 5");
    w.destination.load(
        "ALTER TABLE t MODIFY id BIGINT, MODIFY price DECIMAL(12, 4), MODIFY at DATETIME(6), MODIFY f DOUBLE,
         MODIFY name VARCHAR(20) CHARACTER SET utf8mb4, ADD extra INT DEFAULT 7 AFTER id",
    );
    w.run("archive").assert_ok();
    w.run("audit").assert_ok().assert_says("with 19 rows").assert_says("Restored since: 2 rows");
    w.destination.load("UPDATE t SET price = 1.0001 WHERE id IN (2, 4)");
    w.run("audit").assert_code(5).assert_says("1 row changed (2)").assert_says("1 row changed (4)");
}

#[test]
fn what_the_sources_triggers_stamp_on_a_restored_row_is_put_back() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY, joined DATETIME, seen TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP);
         CREATE TABLE loans (id INT PRIMARY KEY, user_id INT, at DATETIME, UNIQUE (user_id, at))",
    );
    w.source.sql(
        "INSERT INTO users VALUES (1, '2001-01-01', '2002-01-01'), (2, NULL, '2003-01-01');
         INSERT INTO loans VALUES (1, 1, '2004-01-01'), (2, 1, '2005-01-01');
         CREATE TRIGGER joined BEFORE INSERT ON users FOR EACH ROW SET NEW.joined = NOW();
         CREATE TRIGGER lent BEFORE INSERT ON loans FOR EACH ROW SET NEW.at = NOW()",
    );
    w.job("users", "1=1", [relation("loans", "user_id", [])])["verification"] = json!({"method": "count"});
    w.expect(&[("users", "TRUE"), ("loans", "TRUE")]);
    w.assert_moved(&w.run("archive"));
    w.run("restore --yes --where 1=1").assert_code(3).assert_says("--force-triggers");

    // A trigger that will not be overruled stops the restore, whatever the method.
    w.source.sql("CREATE TRIGGER again BEFORE UPDATE ON loans FOR EACH ROW SET NEW.at = NEW.at + INTERVAL 1 DAY");
    w.run("restore --yes --where 1=1 --force-triggers").assert_code(5).assert_says("loans");
    assert_eq!(w.rows(&w.destination), w.expected.before);

    w.source.sql("DROP TRIGGER again");
    w.run("restore --yes --where 1=1 --force-triggers").assert_ok();
    assert_eq!(w.rows(&w.source), w.expected.before);
}
