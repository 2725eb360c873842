//! Tests the behaviour that all commands share, using the commands that need no database.

use std::process::{Command, Stdio};

use crate::harness::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/rowferry.example.yaml");

fn rowferry(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rowferry"));
    command.args(arguments);
    command
}

fn run(arguments: &[&str]) -> Outcome {
    Process::spawn(&mut rowferry(arguments)).wait()
}

#[test]
fn plan_gives_both_orders_with_options_before_or_after_the_command() {
    let before = run(&["-c", EXAMPLE, "--json", "-j", "archive_old_orders", "plan"]).json();
    assert_eq!(
        run(&["plan", "--config", EXAMPLE, "--job=Archive_Old_Orders", "--json", "--skip-verify"]).json(),
        before
    );
    let order = |name: &str| serde_json::from_value::<Vec<String>>(before[name].clone()).unwrap();
    let (copied, deleted) = (order("copy_order"), order("delete_order"));
    let place = |table: &str| copied.iter().position(|name| name == table);
    assert!(place("orders") == Some(0) && place("shipments") < place("shipment_items") && place("disputes").is_none());
    assert!(deleted.iter().rev().eq(&copied));
    run(&["plan", "-c", EXAMPLE, "-j", "archive_old_orders"]).assert_ok().assert_says("│  └─ shipment_items");
}

#[test]
fn bad_usage_and_a_bad_config_exit_with_2_and_a_remedy() {
    run(&["plan", "-c", EXAMPLE]).assert_code(2).assert_says("--job").assert_says("purge_sessions");
    run(&["plan", "-c", EXAMPLE, "-j", "purge_session"]).assert_code(2).assert_says("did you mean \"purge_sessions\"");
    run(&["list-jobs", "-c", "absent.yaml"]).assert_code(2).assert_says("absent.yaml").assert_says("--config");
    run(&["list-jobs", "--log-level", "loud"]).assert_code(2).assert_says("debug");
}

#[test]
fn listing_jobs_needs_no_secrets() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let text = std::fs::read_to_string(EXAMPLE).unwrap().replace("password: change-me", "password_file: absent");
    std::fs::write(&config, text).unwrap();
    let listed = run(&["list-jobs", "--json", "-c", config.path().to_str().unwrap()]).json();
    assert_eq!(listed["jobs"][1]["name"], "purge_sessions");
}

#[test]
fn a_closed_output_pipe_is_not_a_failure() {
    for arguments in [&["completions", "bash"][..], &["list-jobs", "-c", EXAMPLE], &["version"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = rowferry(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        run(&["completions", shell]).assert_ok().assert_says("list-jobs");
    }
}
