use crate::harness::*;

#[test]
fn a_signal_finishes_the_batch_and_the_same_command_continues() {
    for signal in ["INT", "TERM"] {
        let mut w = World::shop(600);
        let (run, delete) = w.start_until_delete("archive");
        run.signal(signal);
        run.wait_for_output("Graceful stop requested — finishing current batch");
        delete.pass();
        run.wait().assert_code(6);
        let (source, archive) = w.assert_unharmed();
        assert!(!archive.is_empty() && archive != w.expected.selected, "the run did not stop part way");
        assert!(source.is_disjoint(&archive), "a batch was left half done");
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_second_signal_exits_at_once_and_safely() {
    let mut w = World::shop(30);
    let (run, delete) = w.start_until_delete("archive");
    run.signal("INT");
    run.wait_for_output("Graceful stop requested");
    run.signal("INT");
    run.wait().assert_code(6);
    delete.cut();
    assert_eq!(w.rows(&w.source), w.expected.before);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_stopped_run_or_dry_run_leaves_no_statement_on_the_source() {
    let mut w = World::new();
    w.create("CREATE TABLE log (id INT PRIMARY KEY, v INT)");
    w.source.load(&format!("INSERT INTO log SELECT n, n FROM {}", numbers(100)));
    w.job("log", "SLEEP(v + 600)", []);
    let scans = format!(
        "information_schema.processlist WHERE db = '{}' AND user = 'ferry' AND state = 'User sleep'",
        w.source.name
    );
    for command in ["archive", "dry-run"] {
        let run = w.start(command);
        run.wait_until("it scans", || w.source.count(&scans) == 1);
        run.signal("TERM");
        run.wait().assert_code(6);
        // The server looks at a sleeper's connection only every five seconds, and at a busy scan's never.
        let state = format!("{scans} AND command <> 'Killed'");
        assert_eq!(w.source.count(&state), 0);
    }
}
