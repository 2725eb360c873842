//! Servers as people really set them.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::harness::*;

/// Two servers whose global settings one test at a time may change.
fn servers() -> (MutexGuard<'static, (Server, Server)>, World) {
    static PAIR: LazyLock<Mutex<(Server, Server)>> =
        LazyLock::new(|| Mutex::new((Server::start(&[]), Server::start(&[]))));
    let pair = PAIR.lock().unwrap_or_else(PoisonError::into_inner);
    let world = World::on(pair.0.clone(), pair.1.clone());
    (pair, world)
}

/// Global settings, as `name = value`, that last until it is dropped.
struct Globals(Session, String);

impl Globals {
    fn set(side: &Db, settings: &[&str]) -> Self {
        let mut session = side.session();
        let names = settings.iter().map(|setting| setting.split(' ').next().unwrap());
        let (save, restore): (Vec<_>, Vec<_>) = names
            .map(|name| (format!("SET @{name} = @@global.{name}"), format!("SET GLOBAL {name} = @{name}")))
            .unzip();
        session.sql(&save.into_iter().chain(settings.iter().map(|s| format!("SET GLOBAL {s}"))).join("; "));
        Self(session, restore.join("; "))
    }
}

impl Drop for Globals {
    fn drop(&mut self) {
        self.0.sql(&self.1);
    }
}

fn run_under(w: &World, source: &[&str], destination: &[&str], words: &str) -> Outcome {
    let _globals = (Globals::set(&w.source, source), Globals::set(&w.destination, destination));
    w.run(words)
}

#[test]
fn no_sql_mode_time_zone_or_character_set_changes_a_value() {
    let (_pair, w) = servers();
    let w = w.with_every_type(5, &mut StdRng::seed_from_u64(2));
    let strange = if is_mariadb() {
        "sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TIME_ROUND_FRACTIONAL'"
    } else {
        "sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TIME_TRUNCATE_FRACTIONAL,HIGH_NOT_PRECEDENCE'"
    };
    let one = [strange, "time_zone = '+05:45'", "character_set_server = 'latin1'"];
    let other = ["sql_mode = 'TRADITIONAL,ONLY_FULL_GROUP_BY'", "time_zone = '-08:00'", "character_set_server = 'gbk'"];
    w.assert_copied(&run_under(&w, &one, &other, "copy-only --skip-verify"));
    w.destination.load(&w.tables.iter().map(|table| format!("DELETE FROM {table}")).join("; "));
    w.assert_moved(&run_under(&w, &other, &one, "archive"));
}

#[test]
fn no_default_for_transactions_or_queries_changes_what_moves() {
    let (_pair, w) = servers();
    let mut w = w.with_shop(120, "RESTRICT");
    let isolation = if is_mariadb() { "tx_isolation" } else { "transaction_isolation" };
    for settings in [
        [
            "autocommit = 0",
            "completion_type = 'CHAIN'",
            &format!("{isolation} = 'SERIALIZABLE'"),
            "sql_auto_is_null = 1",
        ],
        [
            "completion_type = 'RELEASE'",
            &format!("{isolation} = 'READ-UNCOMMITTED'"),
            "foreign_key_checks = 0",
            "unique_checks = 0",
        ],
        ["sql_safe_updates = 1", "sql_select_limit = 2", "max_join_size = 5", "group_concat_max_len = 4"],
        [
            "default_storage_engine = 'MyISAM'",
            "auto_increment_increment = 7",
            "sql_quote_show_create = 0",
            "sql_mode = ''",
        ],
    ] {
        w.config["destination"]["job_schema"] = json!(Db::fresh(&w.destination.server, "tracking").name);
        w.stock_shop(120);
        {
            let _globals = (Globals::set(&w.source, &settings), Globals::set(&w.destination, &settings));
            let (run, delete) = w.start_until_delete("archive");
            run.kill();
            delete.cut();
        }
        w.assert_moved(&run_under(&w, &settings, &settings, "archive"));
    }
}

#[test]
fn the_filter_uses_the_clock_and_the_sql_mode_of_the_source() {
    let (_pair, mut w) = servers();
    w.create("CREATE TABLE visits (id INT PRIMARY KEY, seen_at DATETIME, stamp TIMESTAMP NULL)");
    w.source.load(
        "SET time_zone = '-08:00';
         INSERT INTO visits VALUES (1, NOW() - INTERVAL 3 HOUR, '2020-01-01 23:00'), (2, NOW() - INTERVAL 9 MINUTE, '2020-01-01 23:00')",
    );
    w.job("visits", "\"seen_at\" < NOW() - INTERVAL 1 HOUR AND stamp < '2020-01' || '-02'", []);
    w.expect(&[("visits", "id = 1")]);
    w.assert_moved(&run_under(
        &w,
        &["time_zone = '-08:00'", "sql_mode = 'ANSI'"],
        &["time_zone = '+09:00'"],
        "archive",
    ));
}

#[test]
fn statements_fit_a_small_packet_limit() {
    let (_pair, w) = servers();
    let mut w = w.with_shop(9000, "RESTRICT");
    w.config["processing"]["batch_size"] = json!(9000);
    let small = ["max_allowed_packet = 32768"];
    w.assert_moved(&run_under(&w, &small, &small, "archive"));
}

#[test]
fn a_row_moves_if_it_fits_the_packet_limit_and_else_is_held_back() {
    let (_pair, mut w) = servers();
    w.create("CREATE TABLE t (id INT PRIMARY KEY, a LONGBLOB, b LONGBLOB)");
    w.source.load("INSERT INTO t VALUES (1, REPEAT(X'00FF', 250000), REPEAT(X'275C', 250000))");
    w.job("t", "1=1", []);
    w.expect_everything();
    let small = ["max_allowed_packet = 1048576"];
    w.assert_moved(&run_under(&w, &small, &small, "archive"));

    w.source.load("INSERT INTO t VALUES (2, REPEAT('a', 2000000), '')");
    w.expect_everything();
    run_under(&w, &["sql_mode = ''"], &small, "archive").assert_says("max_allowed_packet");
    assert_eq!(w.rows(&w.source), w.expected.before);
}

#[test]
fn a_run_keeps_its_lock_through_a_pause_longer_than_the_idle_timeout() {
    let (_pair, w) = servers();
    let mut w = w.with_shop(6, "RESTRICT");
    w.config["processing"] = json!({"batch_size": 2, "sleep_seconds": 2.5});
    let short = ["wait_timeout = 1", "interactive_timeout = 1", "net_read_timeout = 1", "net_write_timeout = 1"];
    let run = run_under(&w, &short, &short, "archive");
    w.assert_moved(&run);
    assert!(!run.output().contains("WARN"), "{run}");
}

#[test]
fn the_first_login_after_a_restart_needs_no_cached_password() {
    let (_pair, w) = servers();
    let w = w.with_shop(9, "RESTRICT");
    for side in [&w.source, &w.destination] {
        side.sql("FLUSH PRIVILEGES");
    }
    w.assert_moved(&w.run("archive"));
}

#[test]
fn tls_required_checks_the_private_authority_and_the_host_name() {
    let (certificates, strangers) = (Certificates::new(), Certificates::new());
    let options = certificates.options();
    let server = Server::start(&[&options[0], &options[1], &options[2], "--require-secure-transport=ON"]);
    let mut w = World::on(server.clone(), server).with_shop(30, "RESTRICT");
    let mut run = |tls: &str, host: &str, authority: Option<&Certificates>| {
        for (name, side) in [("source", &w.source), ("destination", &w.destination)] {
            w.config[name] = side.config().with("tls", tls).with("host", host);
            if let Some(authority) = authority {
                w.config[name]["tls_ca"] = json!(authority.authority());
            }
        }
        w.run("copy-only")
    };
    for refused in [
        run("required", "localhost", None),
        run("required", "localhost", Some(&strangers)),
        run("required", "127.0.0.1", Some(&certificates)),
    ] {
        assert_ne!(refused.assert_says("certificate").code, Some(0));
    }
    assert_ne!(run("disable", "127.0.0.1", None).code, Some(0));
    run("preferred", "127.0.0.1", None).assert_ok();
    run("skip-verify", "127.0.0.1", None).assert_ok();
    run("required", "localhost", Some(&certificates)).assert_ok();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_replica_of_the_source_follows_a_run_and_serves_copy_only() {
    let (primary, replica) =
        (Server::start(&["--log-bin=log", "--binlog-format=MIXED"]), Server::start(&["--read-only"]));
    replica.replicate_from(&primary);
    let mut w = World::on(primary.clone(), Server::destination()).with_shop(90, "RESTRICT");
    replica.catch_up_with(&primary);
    let follower = replica.db(&w.source.name);
    if !is_mariadb() {
        replica.sql("SET GLOBAL super_read_only = 1");
    }
    w.config["source"] = follower.config();
    w.assert_copied(&w.run("copy-only"));

    w.config["source"] = w.source.config();
    w.assert_moved(&w.run("archive"));
    replica.catch_up_with(&primary);
    assert_eq!(w.rows(&follower), w.rows(&w.source));
}
