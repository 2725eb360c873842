use crate::harness::*;

const JOB: &str = "SELECT job_status, job_type, root_table, last_processed_root_pk_id FROM archiver_job";

fn log(w: &World) -> Vec<(u32, u8)> {
    let id = w.destination.value("SELECT id FROM archiver_job WHERE job_name = 'job'");
    let log =
        w.destination.sql(&format!("SELECT root_pk_id, log_status FROM archiver_job_log_{id} ORDER BY root_pk_id + 0"));
    log.iter().map(|entry| (entry[0].parse().unwrap(), entry[1].parse().unwrap())).collect()
}

fn closed_orders_in_state(last: u32, state: u8) -> Vec<(u32, u8)> {
    (1..=last).filter(|id| id % 3 != 0).map(|id| (id, state)).collect()
}

#[test]
fn the_documented_queries_follow_a_run_through_a_crash() {
    let mut w = World::shop(30);
    w.crash_before_delete();
    assert_eq!(w.destination.sql(JOB), [["1", "archive", "orders", "NULL"]]);
    assert_eq!(log(&w), closed_orders_in_state(30, 1));

    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.sql(JOB), [["0", "archive", "orders", "29"]]);
    assert_eq!(log(&w), closed_orders_in_state(30, 2));
}

#[test]
fn the_log_has_one_entry_for_a_root_that_two_passes_took() {
    let w = World::shop(120);
    w.run("copy-only").assert_ok();
    w.run("archive").assert_ok();
    assert_eq!(log(&w), closed_orders_in_state(120, 2));
}

#[test]
fn the_position_stays_behind_a_batch_that_other_workers_overtake() {
    let mut w = World::shop(150);
    w.config["processing"] = json!({"batch_size": 10, "workers": 3, "sleep_seconds": 0});
    // Order 20 is in the second batch, which holds 16 to 29.
    let trap = w.proxy_destination().trap(|s| s.carries("sku 200."));
    let run = w.start("archive");
    let held = trap.wait(&run);
    run.wait_until("later batches have gone", || w.source.count("orders WHERE id IN (1, 31, 46)") == 0);
    let position = w.destination.value("SELECT IFNULL(last_processed_root_pk_id, 0) FROM archiver_job");
    assert!(position.parse::<u32>().unwrap() < 16, "the position is {position}");
    run.kill();
    held.cut();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn the_tracking_tables_can_have_a_schema_of_their_own() {
    let mut w = World::shop(30);
    let tracking = Db::fresh(&w.destination.server, "tracking");
    w.config["destination"]["job_schema"] = json!(tracking.name);
    w.assert_moved(&w.run("archive"));
    assert_eq!(tracking.column("SELECT job_name FROM archiver_job"), ["job"]);
    assert_eq!(w.destination.column("SHOW TABLES"), w.tables);
}
