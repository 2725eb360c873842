//! Tests of config files as people type and save them.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::*;

const SERVERS: &str = "source: {host: a, user: u, database: app}\ndestination: {host: b, user: u, database: archive}\n";
const JOB: &str = "jobs:\n  j:\n    root_table: t\n    primary_key: id\n    where: 1=1\n";

fn parse(text: &str) -> Result<Config, Error> {
    Config::parse(text, Path::new("."))
}

/// Parses the test job, with these lines added after it.
fn job(more: &str) -> Job {
    parse(&format!("{SERVERS}{JOB}{more}")).unwrap().jobs["j"].clone()
}

fn error_for(more: &str) -> String {
    parse(&format!("{SERVERS}{JOB}{more}")).expect_err(more).to_string()
}

fn with_password(typed: &str) -> Result<Config, Error> {
    parse(&format!(
        "source:\n  host: a\n  user: u\n  password: {typed}\n  database: d\n{}",
        SERVERS.split_once('\n').unwrap().1
    ))
}

#[test]
fn the_example_loads_the_same_in_windows_encodings() {
    let text = include_str!("../../rowferry.example.yaml");
    let config = parse(text).unwrap();
    assert_eq!(config.replication.servers[0].endpoint.user, "archiver");
    assert_eq!(config.jobs["archive_old_orders"].relations[0].primary_key, ["order_id", "line"]);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let folder = tempfile::tempdir().unwrap();
    let load = |bytes: &[u8]| {
        let path = folder.path().join("saved.yaml");
        std::fs::write(&path, bytes).unwrap();
        Config::load(&path).map(|loaded| Config { file: None, ..loaded })
    };
    assert_eq!(load(windows.as_bytes()).unwrap(), config);
    assert_eq!(load(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), config);
    assert!(load(b"# caf\xe9").unwrap_err().to_string().contains("save it as UTF-8"));
}

#[test]
fn a_password_is_taken_as_typed() {
    for typed in ["0123", "1e5", "true", "1.50", "0x1F", "+1", ".inf", "123456789012345678901234567890", "a#b", "${X}"]
    {
        assert_eq!(with_password(typed).unwrap().source.endpoint.password.expose(), typed);
    }
}

#[test]
fn no_error_contains_a_password() {
    let mut errors =
        ["!hunter2", "*hunter2", "&hunter2", "@hunter2", "{hunter2}", "[hunter2]", "!!int hunter2", "hunter2: x"]
            .map(|typed| with_password(typed).expect_err(typed).to_string())
            .to_vec();
    assert!(errors.iter().all(|error| error.contains("line 4") && error.contains("quote")), "{errors:#?}");
    for source in [
        "{host: a, user: u, database: d, password:hunter2}",
        "{host: a, user: u, database: d, password hunter2}",
        "{host: a, user: u, database: d, password: x,hunter2}",
        "{host: a, user: u, database: d, pasword: hunter2}",
        "{host: a, user: u, database: d, password: hunter2, password: hunter2}",
        "{host: a, user: u, database: d, password_env: hunter2}",
        "{host: a, user: u, database: d, password_file: hunter2}",
        "{host: 'u:hunter2@a', user: u, database: d}",
        "mysql://u:hunter2@a/d",
    ] {
        errors.push(
            parse(&SERVERS.replacen("{host: a, user: u, database: app}", source, 1)).expect_err(source).to_string(),
        );
    }
    errors.push(error_for("notifications: [{url: hooks.example/hunter2}]"));
    assert!(errors.iter().all(|error| !error.contains("hunter2")), "{errors:#?}");
}

#[test]
fn a_secret_comes_from_a_file_beside_the_config_or_from_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pw"), " a b \r\n").unwrap();
    let text = SERVERS
        .replace("app}", "app, password_file: pw}")
        .replace("archive}", "archive, password_env: CARGO_PKG_NAME}");
    let config = Config::parse(&text, folder.path()).unwrap();
    assert_eq!(config.source.endpoint.password.expose(), " a b ");
    assert_eq!(config.destination.endpoint.password.expose(), "rowferry");
}

#[test]
fn a_problem_is_reported_with_its_line_key_and_remedy() {
    for (more, expected) in [
        ("    relatons: []", "line 8: jobs.j.relatons: unknown key; did you mean `relations`?"),
        ("    where: 2=2", "line 8: jobs.j.where: this key is repeated"),
        ("  j: {}", "line 8: jobs.j: this key is repeated"),
        ("  J: {root_table: t, primary_key: id, where: a}", "line 8: jobs.J: another job has this name"),
        ("processing:\n  batchSize: 5", "line 9: processing.batchSize: unknown key; did you mean `batch_size`?"),
        ("processing:\n  batch_size: 0", "line 9: processing.batch_size: found \"0\"; write a whole number from 1"),
        ("processing:\n  batch_size: 1.000", "found \"1.000\""),
        ("processing:\n  sleep_seconds: -1", "line 9: processing.sleep_seconds: found \"-1\""),
        ("verification: {method: md5}", "write sha256 or count"),
        ("replica: {}", "`replication` block"),
        ("replication: {enabled: true}", "no `servers`"),
        ("logging: {file_only: true}", "set `output` to the path"),
        ("defaults: &d {}", "start its name with `x-`"),
        (
            "    relations:\n      - {table: c, primary_key: id}",
            "line 9: jobs.j.relations[1]: `foreign_key` is missing",
        ),
        ("    relations: [{table: c, primary_key: id, foreign_key: f, where: a}]", "a relation cannot have a `where`"),
        ("    relations: [{table: db.c, primary_key: id, foreign_key: f}]", "no schema"),
        (
            "    relations: [{table: c, primary_key: id, foreign_key: [a, b]}]",
            "(a, b) cannot refer to the parent's (id)",
        ),
        ("    relations: [{table: t, primary_key: no, foreign_key: f}]", "is (no) here, but (id)"),
        ("    relations: [{table: c, primary_key: [a, A], foreign_key: f}]", "twice"),
        ("    schedule: {cron: '0 2 30 2 *'}", "never occurs"),
        ("    schedule: {cron: '@daily', time_zone: Berlin}", "such as Europe/Berlin"),
        ("    window: {hours: '2:00-2:00'}", "a different end"),
        ("\tlogging: {}", "line 8"),
    ] {
        let message = error_for(more);
        assert!(message.contains(expected) && message.lines().count() == 1, "{more}\n{message}");
    }
}

#[test]
fn all_problems_are_reported_at_once_and_a_misspelling_only_once() {
    let message =
        parse(&format!("{SERVERS}{}", JOB.replace("where", "wehre").replace(" id", ""))).unwrap_err().to_string();
    let lines: Vec<_> = message.lines().collect();
    assert!(
        matches!(lines[..], [a, b] if a.contains("primary_key: this is empty") && b.contains("`where`?")),
        "{message}"
    );
}

#[test]
fn a_tables_own_relations_are_declared_once_and_never_under_a_block() {
    let child = |key, below: &str, more| {
        format!(
            "{{table: c, primary_key: id, foreign_key: {key}, {more} relations: [{{table: {below}, primary_key: id, foreign_key: c}}]}}"
        )
    };
    let both = |a: String, b: String| format!("    relations: [{a}, {b}]");
    assert!(error_for(&both(child("a", "x", ""), child("b", "y", ""))).contains("declare them all under one"));
    assert!(error_for(&both(child("a", "x", ""), child("b", "x", "action: block,"))).contains("moves no row"));
    assert_eq!(job(&both(child("a", "x", ""), child("b", "x", "dependency_type: 1-n,"))).relations.len(), 2);
}

#[test]
fn a_job_overrides_the_top_level_key_by_key_zero_and_false_included() {
    let job = job(
        "    processing: {sleep_seconds: 0, sentinel_file: '', max_rows_per_second: 0}\n    verification: {skip_verification: false}\n\
         processing: {sleep_seconds: 5, batch_size: '1_000', sentinel_file: /p, max_rows_per_second: 9}\n\
         verification: {skip_verification: yes, method: COUNT}",
    );
    let Processing { sleep, batch_size, sentinel_file, max_rows_per_second, .. } = job.processing;
    assert_eq!((sleep, batch_size, sentinel_file, max_rows_per_second), (Some(Duration::ZERO), Some(1000), None, None));
    assert_eq!(job.verification, Verification { method: Method::Count, skip: false });
    let origin = |key: &str| job.settings.iter().find(|setting| setting.key.ends_with(key)).unwrap().origin;
    let origins = [".sleep_seconds", ".batch_size", ".workers"].map(origin);
    assert_eq!(origins, [SettingOrigin::Job, SettingOrigin::TopLevel, SettingOrigin::Default]);
}

#[test]
fn a_review_block_applies_to_the_command_line_even_when_empty() {
    assert_eq!(["", "review:", "    review: {}"].map(|more| job(more).review.applies_to_cli), [false, true, true]);
}

#[test]
fn merge_keys_yield_to_own_keys_and_to_earlier_merges() {
    let anchors = "x-a: &a {root_table: a, where: a=1}\nx-b: &b {root_table: b, primary_key: 007, where: b=1}\n";
    let job = &parse(&format!("{anchors}{SERVERS}jobs:\n  j: {{where: c=1, <<: [*a, *b]}}")).unwrap().jobs["j"];
    assert_eq!(job.yaml, "j:\n  where: c=1\n  root_table: a\n  primary_key: '007'\n");
}

#[test]
fn input_past_a_limit_is_refused() {
    let chain = |depth| {
        let opened: String =
            (0..depth).map(|n| format!("relations: [{{table: t{n}, primary_key: id, foreign_key: f, ")).collect();
        format!("    {opened}{}", "}]".repeat(depth))
    };
    let stored = job(&chain(60)).definition()["relations"].to_string();
    assert_eq!(serde_json::from_str::<Vec<Relation>>(&stored).unwrap(), job(&chain(60)).relations);
    assert!(error_for(&chain(61)).contains("at most 60 deep"));
    assert!(error_for(&chain(200)).contains("levels deep"));
    assert!(error_for(&format!("x-a: {}", "[".repeat(500_000))).contains("levels deep"));
    assert!(error_for("x-a: &a [*a]").contains("its own anchor"));
    let nested_aliases: String =
        (1..12).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert!(error_for(&format!("x-0: &a0 x\n{nested_aliases}")).contains("aliases"));
    assert!(error_for(&format!("x-0: &a {}\nx-1: [{}]", "x".repeat(100_000), "*a,".repeat(5000))).contains("8 MiB"));
    assert!(Config::load(Path::new("/dev/zero")).unwrap_err().to_string().contains("1 MiB"));
}

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

#[test]
fn a_schedule_runs_once_on_the_days_when_clocks_change() {
    let schedule = job("    schedule: {cron: '30 2 * * *', time_zone: Europe/Berlin}").schedule.unwrap();
    let next = |time| schedule.next_after(at(time)).unwrap();
    assert_eq!(next("2027-03-27T01:30Z"), at("2027-03-28T01:00Z"), "02:30 does not exist, so it runs at 03:00");
    assert_eq!(next("2027-03-28T01:00Z"), at("2027-03-29T00:30Z"));
    assert_eq!(next("2027-10-30T00:30Z"), at("2027-10-31T00:30Z"));
    for within_the_repeated_hour in ["2027-10-31T00:30Z", "2027-10-31T00:45Z", "2027-10-31T01:10Z"] {
        assert_eq!(next(within_the_repeated_hour), at("2027-11-01T01:30Z"));
    }
}

#[test]
fn a_window_past_midnight_belongs_to_the_day_on_which_it_opens() {
    let window =
        job("    window: {days: [Mon-Thu, friday], hours: 22-06:00, time_zone: Europe/Berlin}").window.unwrap();
    // The first of January 2027 is a Friday.
    let times =
        ["2027-01-01T20:59Z", "2027-01-01T21:00Z", "2027-01-02T04:59Z", "2027-01-02T05:00Z", "2027-01-02T21:00Z"];
    assert_eq!(times.map(|time| window.is_open(at(time))), [false, true, true, false, false]);
    assert_eq!(window.next_opening(at("2027-01-02T05:00:30Z")).unwrap().timestamp(), at("2027-01-04T21:00Z"));
}

#[test]
fn a_watched_config_follows_its_file_and_keeps_the_last_good_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("archiver.yaml");
    std::fs::write(&path, SERVERS).unwrap();
    let watched = WatchedConfig::load(&path).unwrap();
    let edit = |text: String, is_applied: &dyn Fn() -> bool| {
        std::fs::write(&path, text).unwrap();
        let start = Instant::now();
        while !is_applied() {
            assert!(start.elapsed().as_secs() < 30, "the edit was not seen");
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    edit(format!("{SERVERS}{JOB}"), &|| watched.current().jobs.len() == 1);
    edit(format!("{SERVERS}job:"), &|| matches!(watched.error(), Some(Error::Invalid { .. })));
    edit(SERVERS.replace("host: b", "host: c"), &|| matches!(watched.error(), Some(Error::NeedsRestart { .. })));
    assert_eq!(watched.current().jobs.len(), 1);
    edit(format!("{SERVERS}{JOB}"), &|| watched.error().is_none());
}
