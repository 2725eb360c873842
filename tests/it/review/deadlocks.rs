//! A write to the tracking tables that loses a deadlock is sent again.

use super::*;

/// A trigger reports a deadlock for the first of each of these.
const WRITES: [(&str, &str); 11] = [
    ("INSERT", "archiver_job"),
    ("INSERT", "rowferry_audit_log"),
    ("INSERT", "rowferry_binding"),
    ("INSERT", "rowferry_plan"),
    ("INSERT", "rowferry_plan_remark"),
    ("INSERT", "rowferry_plan_roots"),
    ("INSERT", "rowferry_run"),
    ("INSERT", "rowferry_source"),
    ("INSERT", "rowferry_validation"),
    ("UPDATE", "rowferry_plan"),
    ("UPDATE", "rowferry_run"),
];

#[test]
fn a_plan_is_proposed_approved_and_run_although_each_kind_of_write_loses_a_deadlock() {
    let w = World::shop(9);
    let team = Team::of(&w);
    // A MyISAM table keeps its rows when the transaction is rolled back.
    w.destination.sql("CREATE TABLE lost (name VARCHAR(80) PRIMARY KEY) ENGINE = MyISAM");
    for (event, table) in WRITES {
        w.destination.sql(&format!(
            "CREATE TRIGGER {event}_{table} BEFORE {event} ON {table} FOR EACH ROW \
             IF NOT EXISTS (SELECT 1 FROM lost WHERE name = '{event} {table}') THEN \
             INSERT IGNORE INTO lost VALUES ('{event} {table}'); SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF"
        ));
    }
    team.run(&team.approved("purge"), "done");
    team.operator.post("/api/v1/jobs/job/validations", json!({"mode": "purge"})).assert_status(201);

    assert_eq!(w.destination.count("lost"), WRITES.len());
    assert_eq!(w.source.count("orders WHERE status = 'closed'"), 0);
    for table in ["rowferry_plan", "rowferry_plan_remark", "rowferry_run", "rowferry_validation"] {
        assert_eq!(w.destination.count(table), 1, "{table}");
    }
}
