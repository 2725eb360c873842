use crate::harness::*;

#[test]
fn a_second_run_of_the_job_or_of_its_root_table_is_refused() {
    let mut w = World::shop(30);
    w.config["jobs"]["other"] = w.config["jobs"]["job"].clone();
    let (run, delete) = w.start_until_delete("archive");
    let rivals = [w.start("archive"), w.start("purge"), w.start_args(&["archive", "--job", "other"])];
    for rival in rivals {
        rival.wait().assert_code(4).assert_says(&run.id().to_string());
    }
    delete.pass();
    w.assert_moved(&run.wait());
}

#[test]
fn a_frozen_run_frees_its_rows_is_reported_and_deletes_nothing_once_it_is_cleared() {
    let mut w = World::shop(30);
    let (frozen, delete) = w.start_until_delete("archive");
    frozen.signal("STOP");
    delete.pass();
    frozen.wait_until("the rows are free", || w.source.write("UPDATE orders SET status = 'open' WHERE id = 1"));
    w.expect_orders("status = 'closed'");
    w.assert_refused(&w.run("archive"), 4, &["unlock", &frozen.id().to_string()]);
    assert_ne!(w.run("unlock").code, Some(0), "it cleared the lock without an answer");
    w.run("unlock --yes").assert_ok();

    frozen.signal("CONT");
    assert_ne!(frozen.wait().code, Some(0));
    assert_eq!(w.rows(&w.source), w.expected.before);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn force_ends_a_run_that_is_about_to_delete_and_takes_over() {
    let mut w = World::shop(30);
    let (first, delete) = w.start_until_delete("archive");
    w.assert_moved(&w.run("archive --force"));
    delete.pass();
    assert_ne!(first.wait().code, Some(0));
    assert_eq!(w.rows(&w.destination), w.expected.selected);
    assert_eq!(w.destination.value("SELECT job_status FROM archiver_job"), "0");
}
