//! The engine with tracking tables that the archive's connection does not reach. No config file can ask for that, so
//! these tests call the library.

use rowferry::config::{Config, Mode};
use rowferry::engine::run::Control;
use rowferry::exit_code::ExitCode;
use rowferry::launch::{self, Launch};
use rowferry::store::runs::RunRequest;
use rowferry::store::{Origin, RestoreSelection, RunOptions};

use crate::harness::*;

/// The archive is reached through the world's config, and the tracking tables at the server's own port.
fn run(w: &World, mode: Mode, restore: Option<RestoreSelection>) -> ExitCode {
    let mut config = Config::load(&w.write_config()).unwrap();
    config.tracking.port = w.destination.server.port;
    let options = RunOptions { restore, ..RunOptions::default() };
    let (origin, requested_by) = (Origin::Terminal, "test".to_owned());
    let launch = Launch::Now(RunRequest { mode, origin, requested_by, options, plan_id: None, request_key: None });
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(launch::run(&config, &config.jobs["job"], launch, &Control::default())).unwrap().exit_code
    };
    std::thread::Builder::new().stack_size(rowferry::executor::STACK_BYTES).spawn(work).unwrap().join().unwrap()
}

#[test]
fn copying_archiving_and_restoring_send_no_ledger_statement_to_the_archive() {
    let mut w = World::shop(9);
    let sent = w.proxy_destination().record();
    assert_eq!(run(&w, Mode::CopyOnly, None), ExitCode::Done);
    w.source.sql("UPDATE items SET sku = 'edited' WHERE id = 10");
    let before = w.rows(&w.source);

    assert_eq!(run(&w, Mode::Archive, None), ExitCode::Done);
    assert_eq!(w.source.count("orders WHERE status = 'closed'"), 0);
    assert_eq!(&w.rows(&w.source) | &w.rows(&w.destination), before);
    assert_eq!(w.destination.column("SELECT id FROM items__versions"), ["10"]);

    assert_eq!(run(&w, Mode::Restore, Some(RestoreSelection::Where("TRUE".to_owned()))), ExitCode::Done);
    assert_eq!((w.rows(&w.source), w.destination.count("orders")), (before, 0));

    let sent: Vec<String> = sent.lock().unwrap().iter().map(|statement| statement.sql().into_owned()).collect();
    assert!(sent.iter().any(|sql| sql.contains("INSERT INTO `items`")));
    assert_eq!(sent.iter().find(|sql| sql.contains(".rowferry_")), None);
    w.run("audit").assert_ok();
}

#[test]
fn a_batch_whose_copies_committed_without_its_record_is_finished() {
    let mut w = World::shop(3);
    let (before, is_cut) = (w.rows(&w.source), std::sync::Once::new());
    w.proxy_destination().on_statement(move |statement| {
        let mut verdict = Verdict::Pass;
        if statement.sql() == "COMMIT" {
            is_cut.call_once(|| verdict = Verdict::LoseAnswer);
        }
        verdict
    });
    assert_eq!(run(&w, Mode::Archive, None), ExitCode::Done);
    assert_eq!(w.source.count("orders WHERE status = 'closed'"), 0);
    assert_eq!(&w.rows(&w.source) | &w.rows(&w.destination), before);
    assert_eq!(w.destination.count("rowferry_batch_keys WHERE NOT found"), 0, "it found the copies, and claims none");
    w.run("audit").assert_ok();
}
