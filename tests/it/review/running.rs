use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn the_run_takes_listed_roots_that_still_match_and_no_row_that_came_to_match_later() {
    let mut w = World::shop(120);
    w.config["review"] = json!({"archive_approvals": 1});
    let team = Team::of(&w);
    let plan = team.approved("archive");
    w.source.sql("UPDATE orders SET status = IF(id = 2, 'open', 'closed') WHERE id IN (2, 3, 120); INSERT INTO orders VALUES (500, 'closed', '')");
    w.expect_orders("id % 3 AND id NOT IN (2, 500)");
    w.assert_moved(&w.run(&command(&plan)));

    let record = team.operator.get(&at(&plan, "/record")).json();
    assert_eq!(record["counts"][0], json!({"table": "orders", "reviewed": 80, "actual": 79}));
    assert_eq!((&record["state"], each(&record["approvals"], "by")), (&json!("used"), json!(["reviewer"])));
}

#[test]
fn the_run_has_the_clock_of_its_plan_and_sends_the_statements_that_the_plan_shows() {
    let mut w = World::new();
    w.create("CREATE TABLE visits (id INT PRIMARY KEY, seen DATETIME(6))");
    w.source.sql("INSERT INTO visits VALUES (1, '2020-01-01'), (3, '2020-01-01'), (5, '2020-01-01')");
    w.job("visits", "seen < NOW(6)", []);
    let (proxy, sent) = (w.proxy_source(), Arc::new(Mutex::new(String::new())));
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.source.sql("UPDATE visits SET seen = NOW(6) WHERE id = 3");
    w.expect(&[("visits", "id <> 3")]);
    let log = sent.clone();
    proxy.on_statement(move |statement| {
        *log.lock().unwrap() += &statement.sql();
        Verdict::Pass
    });
    w.assert_purged(&w.run(&command(&plan)));
    let (sent, mut at) = (sent.lock().unwrap(), 0);
    for piece in
        each(&plan["statements"], "sql").as_array().unwrap().iter().flat_map(|sql| sql.as_str().unwrap().split('…'))
    {
        at += sent[at..].find(piece).unwrap_or_else(|| panic!("no {piece:?} in its place in {sent}"));
    }
}

#[test]
fn several_workers_stop_within_a_tenth_past_the_reviewed_count_and_a_resume_gets_no_more() {
    for mode in ["purge", "archive"] {
        let mut w = World::shop(300);
        w.config["processing"] = json!({"batch_size": 10, "workers": 4, "sleep_seconds": 0});
        let team = Team::of(&w);
        let plan = team.approved(mode);
        w.source.sql("INSERT INTO items SELECT id + 100000, id, 'late' FROM orders");
        for _ in 0..2 {
            w.run(&command(&plan)).assert_code(3).assert_says("items to 680 rows").assert_says("reviewed with 600");
            // Sixteen batches of ten families with four items each stay within 660.
            assert_eq!((w.source.count("items"), w.source.count("orders")), (1200 - 640, 300 - 160));
            assert_eq!(w.destination.count("items"), if mode == "archive" { 640 } else { 0 });
        }
    }
}

#[test]
fn a_run_that_is_killed_resumes_under_the_same_approval_in_the_middle_of_a_long_list() {
    let mut w = World::new();
    w.create("CREATE TABLE tokens (id VARCHAR(200) PRIMARY KEY, n INT)");
    w.source
        .load(&format!("INSERT INTO tokens SELECT CONCAT(LPAD(n, 5, 0), REPEAT('x', 190)), n FROM {}", numbers(3000)));
    w.job("tokens", "n % 10", []);
    w.config["processing"] = json!({"batch_size": 250, "workers": 1});
    w.expect(&[("tokens", "n % 10")]);
    let proxy = w.proxy_source();
    let team = Team::of(&w);
    let plan = team.approved("purge");
    assert!(w.destination.count("rowferry_plan_roots") > 3);

    let trap = proxy.trap(|statement| statement.is_delete() && statement.carries("01501x"));
    let run = w.start(&command(&plan));
    let held = trap.wait(&run);
    run.kill();
    held.cut();
    w.destination.sql("UPDATE rowferry_plan SET expires_at = built_at");
    let resumed = w.run(&format!("{} --json", command(&plan)));
    w.assert_purged(&resumed);
    assert_eq!(resumed.json()["progress"]["roots_total"], 1450);
    let record = team.operator.get(&at(&plan, "/record")).json();
    assert_eq!(
        (&record["counts"][0]["actual"], each(&record["runs"], "state")),
        (&json!(2700), json!(["stopped", "done"]))
    );
}

#[test]
fn a_batch_that_another_run_left_copied_is_not_deleted_by_a_plan_that_does_not_list_it() {
    let mut w = World::shop(30);
    w.crash_before_delete();
    w.source.sql("UPDATE orders SET status = 'open' WHERE id < 10");
    let team = Team::of(&w);
    let plan = team.approved("archive");
    w.source.sql("UPDATE orders SET status = 'closed' WHERE id < 10 AND id % 3");
    w.expect_orders("id % 3 AND id >= 10");
    w.assert_moved(&w.run(&command(&plan)));
}

#[test]
fn roots_that_wait_for_a_later_one_are_listed_and_go() {
    let mut w = World::new();
    w.create("CREATE TABLE posts (id INT PRIMARY KEY, quotes INT, FOREIGN KEY (quotes) REFERENCES posts (id))");
    w.source.load(&format!("INSERT INTO posts SELECT n, IF(n IN (1200, 1201), n - 1199, NULL) FROM {}", numbers(1201)));
    w.job("posts", "id <= 1200", [relation("posts", "quotes", []).with("action", "block")]);
    w.expect(&[("posts", "id <= 1200 AND id <> 2")]);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    assert_eq!((&plan["roots"], &plan["held"][0]["examples"]), (&json!(1199), &json!(["2"])));
    team.run(&plan, "done");
    assert_purged(&w);
}
