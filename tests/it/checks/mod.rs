//! Tests of `validate`: each check finds its problem, its remedy fixes it, and ordinary setups produce no findings.

mod accounts;
mod constants;
mod filters;
mod relations;
mod remedies;
mod replicas;
mod servers;
mod structure;

use itertools::Itertools;
use rowferry::config::{Config, Mode};
use rowferry::preflight::{self, Code, Finding, Report, Scope};
use strum::IntoEnumIterator;

use crate::harness::*;

/// A job on one table `t`, which has these columns and keys in addition to `id`.
fn pair(source: &str, archive: &str) -> World {
    let mut w = World::new();
    let table = |rest: &str| format!("CREATE TABLE t (id INT PRIMARY KEY, {rest})");
    w.create_each(&table(source), &table(archive));
    w.job("t", "id < 9", []);
    w
}

fn validate(w: &World, mode: &str) -> Report {
    let run = w.run(&format!("validate --json --mode {mode}"));
    let report: Report = serde_json::from_value(run.json()["jobs"][0].clone()).unwrap();
    run.assert_code(if report.passed() { 0 } else { 3 });
    report
}

/// Asserts that there are exactly these findings. A code stands for an error, and a code followed by `?` for a warning.
#[track_caller]
fn assert_finds(w: &World, mode: &str, expected: &[&str]) -> Report {
    let report = validate(w, mode);
    let errors = report.errors().map(|finding| finding.code.to_string());
    let found = errors.chain(report.warnings().map(|finding| format!("{}?", finding.code)));
    assert_eq!(found.sorted().collect_vec(), expected.iter().copied().sorted().collect_vec(), "{report}");
    report
}

/// Runs the pasteable lines of each remedy: a command as it is, and SQL on the server that the finding names.
#[track_caller]
fn paste_remedies(w: &World, report: &Report) {
    for Finding { subject, remedy, .. } in &report.findings {
        let side = if subject.starts_with("destination") { &w.destination } else { &w.source };
        assert!(remedy.contains('\n'), "there is nothing to paste: {remedy}");
        for line in remedy.lines().skip(1) {
            match line.strip_prefix("rowferry ") {
                Some(arguments) => {
                    w.run_args(&arguments.split(' ').collect_vec()).assert_ok();
                }
                None => drop(side.sql(line)),
            }
        }
    }
}

#[test]
fn the_shop_passes_in_every_mode_and_nothing_is_written() {
    let mut w = World::shop(30);
    w.config["jobs"]["job"]["relations"][1]["dependency_type"] = json!("1-1");
    for mode in ["archive", "copy-only", "purge", "restore"] {
        assert_finds(&w, mode, &[]);
    }
    w.run("validate").assert_ok().assert_says("Job job is ready for archive");
    assert_eq!(w.rows(&w.source), w.expected.before);
    assert_eq!(w.destination.column("SHOW TABLES"), w.tables);
}

#[test]
fn without_a_name_every_job_is_checked_and_every_finding_is_reported() {
    let mut w = World::shop(3);
    w.config["jobs"]["other"] = json!({"root_table": "shipments", "primary_key": "ID", "where": "nonsense = 1"});
    let run = w.run_args(&["validate"]);
    run.assert_code(3).assert_says("Job job is ready").assert_says("Job other is NOT ready");
    run.assert_says("[key-capitals]").assert_says("[undeclared-relation]").assert_says("[filter-refused]");
}

#[test]
fn skipping_the_checks_keeps_those_that_guard_data() {
    let mut w = World::shop(3);
    w.job("orders", "nonsense = 1", [relation("items", "order_id", [])]);
    let config = Config::load(&w.write_config()).unwrap();
    let scope = Scope { only_required: true, ..Scope::full(Mode::Archive) };
    let report = block_on(preflight::check(&config, config.job("job").unwrap(), scope));
    assert_eq!(report.findings.iter().map(|finding| finding.code).collect_vec(), [Code::UndeclaredRelation]);
}

#[test]
fn the_manual_lists_every_code_and_says_which_can_be_skipped() {
    let page = include_str!("../../../docs/promises.md");
    for code in Code::iter() {
        let entry = format!("`{code}`{}", if code.can_be_skipped() { "†" } else { "" });
        assert!(page.contains(&format!("{entry} ")) || page.contains(&format!("{entry},")), "{entry} is not listed");
    }
}
