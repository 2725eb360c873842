use crate::harness::*;

#[test]
fn a_row_that_qualifies_later_is_found_by_the_next_run() {
    let w = World::shop(120);
    w.assert_moved(&w.run("archive"));
    w.source.sql("UPDATE orders SET status = 'closed' WHERE id = 3");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.count("items WHERE order_id = 3"), 3);
}

#[test]
fn a_filter_means_what_it_means_in_the_mysql_client() {
    let mut w = World::shop(30);
    for filter in [
        "status = 'closed' || note = 'why? 100%; é'",
        "status = \"closed\" OR id = 3 -- and the third",
        "orders.id MOD 4 = 0 # every fourth",
        "!(id > 7) AND note NOT LIKE 'x\\_%' /* early */",
        "EXISTS (SELECT 1 FROM items WHERE order_id = orders.id AND sku LIKE '%10.')",
        "id IN (SELECT id FROM orders WHERE status = 'open')",
    ] {
        w.stock_shop(30);
        w.config["jobs"]["job"]["where"] = json!(filter);
        w.expect_orders(&format!("{filter}\n"));
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_changed_filter_starts_again_from_the_first_key() {
    let mut w = World::shop(150);
    w.config["processing"]["batch_size"] = json!(10);
    w.config["jobs"]["job"]["where"] = json!("status = 'closed' AND id > 100");
    w.crash_after_delete();
    w.config["jobs"]["job"]["where"] = json!("status = 'closed'");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_resumed_pass_keeps_its_clock_and_the_next_pass_has_a_new_one() {
    let mut w = World::new();
    w.create("CREATE TABLE visits (id INT PRIMARY KEY, seen_at DATETIME(6))");
    w.source.load("INSERT INTO visits VALUES (1, '2001-01-01'), (2, '2001-01-01')");
    w.job("visits", "seen_at < NOW(6)", []);
    w.crash_before_delete();
    w.source.load("INSERT INTO visits VALUES (3, NOW(6))");
    w.run("archive").assert_ok();
    assert_eq!(w.source.column("SELECT id FROM visits"), ["3"]);
    w.run("archive").assert_ok();
    assert_eq!(w.source.count("visits"), 0);
}
