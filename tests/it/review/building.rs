use super::*;

#[test]
fn a_plan_has_exact_rows_and_bytes_the_largest_families_and_the_copies_that_are_identical() {
    let mut w = World::shop(90);
    w.job_filter("id <= 30 AND status = 'closed'");
    w.run("copy-only").assert_ok();
    w.job_filter("status = 'closed'");
    w.source.sql(
        "UPDATE items SET sku = 'changed' WHERE id = 10; INSERT INTO parcels VALUES (5000, 1000050), (5001, 1000050)",
    );
    w.destination.sql("ALTER TABLE orders DROP COLUMN note");
    let team = Team::of(&w);
    let by_joins = team.propose("purge");
    // Nothing blocks here, but now the families are found as a run finds them.
    w.source.sql("CREATE TABLE claims (id INT PRIMARY KEY, order_id BIGINT, KEY (order_id))");
    w.config["jobs"]["job"]["relations"]
        .as_array_mut()
        .unwrap()
        .push(relation("claims", "order_id", []).with("action", "block"));
    w.write_config();
    team.operator.wait_for_state(&at(&by_joins, ""), "stale");
    let by_walk = team.propose("purge");

    let item_bytes = w.source.value("SELECT SUM(LENGTH(CONCAT(id, order_id, sku))) FROM items WHERE order_id % 3");
    for plan in [&by_joins, &by_walk] {
        let table = |name| plan["tables"].as_array().unwrap().iter().find(|table| table["table"] == name).unwrap();
        let figures = |name| ["rows", "copies", "total"].map(|field| table(name)[field].as_u64().unwrap());
        assert_eq!(
            ["orders", "items", "shipments", "parcels"].map(figures),
            [[60, 0, 90], [180, 59, 270], [60, 20, 90], [122, 40, 182]]
        );
        assert_eq!(table("items")["bytes"].to_string(), item_bytes);
        assert_eq!(plan["largest_families"][0], json!({"key": "50", "rows": 9}));
        assert!(
            plan["consequence"].as_str().unwrap().ends_with(
                "303 of them would be lost permanently; the archive has an identical copy of the other 119."
            ),
            "{plan}"
        );
        for (key, listed) in [("89", true), ("001", true), ("90", false), ("9", false)] {
            assert_eq!(team.operator.get(&at(plan, &format!("/roots?key={key}"))).json()["listed"], listed, "{key}");
        }
    }
    team.operator.get(&at(&by_walk, "/roots?key=x")).assert_status(400).assert_says("whole number");
    assert_eq!(by_walk["since_last_plan"]["changes"], json!(["relation added: claims.order_id → orders(id), block"]));
}

#[test]
fn rows_are_no_copies_of_themselves() {
    let mut w = World::shop(9);
    w.config["destination"] = w.source.config();
    let plan = Team::of(&w).propose("purge");
    assert!(plan["consequence"].as_str().unwrap().ends_with("None has a copy in the archive."), "{plan}");
}

#[test]
fn text_and_composite_keys_are_counted_and_listed_as_the_run_takes_them() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE docs (kind VARCHAR(9), id INT, PRIMARY KEY (kind, id));
         CREATE TABLE pages (id INT PRIMARY KEY, kind VARCHAR(9), doc INT, owner VARCHAR(5), KEY (kind, doc))",
    );
    w.source.sql(
        "INSERT INTO docs VALUES ('a,\"b', 1), ('é\\n', 1), ('memo', 1), ('memo', 2);
         INSERT INTO pages VALUES (1, 'MEMO', 1, 'doc'), (2, 'memo', 1, 'doc'), (3, 'memo', 1, 'user'), (4, 'memo', 2, 'doc')",
    );
    let pages = relation("pages", "", []).with("foreign_key", ["kind", "doc"]).with("match", json!({"owner": "doc"}));
    w.job("docs", "id = 1", [pages])["primary_key"] = json!(["kind", "id"]);
    w.expect(&[("docs", "id = 1"), ("pages", "id < 3")]);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    assert_eq!(each(&plan["tables"], "rows"), json!([3, 2]));
    assert_eq!(plan["largest_families"], json!([{"key": "memo,1", "rows": 3}]));
    w.assert_purged(&w.run(&command(&plan)));
}

#[test]
fn roots_that_would_be_held_back_are_not_listed_and_stay_even_once_they_are_free() {
    let mut w = World::shop(30);
    w.config["processing"]["max_family_rows"] = json!(7);
    w.source.sql("INSERT INTO items VALUES (9000, 4, 'one too many')");
    let team = Team::of(&w);
    let plan = team.approved("purge");
    assert_eq!((&plan["roots"], &plan["rows"], &plan["held"][0]["examples"]), (&json!(19), &json!(133), &json!(["4"])));
    w.source.sql("DELETE FROM items WHERE id = 9000");
    w.expect_orders("status = 'closed' AND id <> 4");
    w.assert_purged(&w.run(&command(&plan)));
}

#[test]
fn building_takes_no_lock_and_a_cancelled_plan_keeps_no_roots() {
    let mut w = World::shop(30);
    let proxy = w.proxy_source();
    let team = Team::of(&w);
    let mut application = w.source.session();
    application.sql("BEGIN; SELECT * FROM orders FOR UPDATE; SELECT * FROM items FOR UPDATE");
    assert_eq!(team.propose("purge")["rows"], 140);

    let trap = proxy.trap(|statement| statement.has("SELECT COUNT(*) FROM (SELECT 1 FROM `orders`"));
    let path = team.start_building("purge");
    let _held = trap.wait(&team.site.process);
    eventually("it shows its progress", || team.operator.get(&path).json()["rows"] == 140);
    team.reviewer.post(&format!("{path}/approve"), json!({})).assert_status(409).assert_says("still being built");
    assert_eq!(team.operator.post(&format!("{path}/cancel"), json!({})).json()["reason"], "cancelled by operator");
    team.site.process.signal("TERM");
    team.site.process.wait().assert_ok();
    assert_eq!(w.destination.column("SELECT state FROM rowferry_plan ORDER BY id"), ["in_review", "failed"]);
    assert_eq!(w.destination.column("SELECT plan_id FROM rowferry_plan_roots"), ["1"]);
}

#[test]
fn a_plan_is_built_again_after_a_shutdown_and_fails_once_its_builder_has_died() {
    let mut w = World::shop(30);
    let proxy = w.proxy_source();
    let team = Team::at(Site::start(&w, &["--no-executor"]));
    let interrupt = |signal| {
        let trap = proxy.trap(|statement| statement.sql().contains("GROUP BY t0"));
        let (path, executor) = (team.start_building("purge"), w.start_args(&["serve", "--executor-only"]));
        let _held = trap.wait(&executor);
        executor.signal(signal);
        executor.wait();
        path
    };
    let died = interrupt("KILL");
    w.destination.sql("UPDATE rowferry_plan SET heartbeat_at = heartbeat_at - INTERVAL 1 MINUTE");
    assert!(team.operator.wait_for_state(&died, "failed")["reason"].as_str().unwrap().contains("exited unexpectedly"));

    let left = interrupt("TERM");
    let _executor = w.start_args(&["serve", "--executor-only"]);
    assert_eq!(team.operator.wait_for_state(&left, "in_review")["roots"], 20);
}

impl World {
    fn job_filter(&mut self, filter: &str) {
        self.config["jobs"]["job"]["where"] = json!(filter);
    }
}
