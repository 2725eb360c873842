use super::assert_finds;
use crate::harness::*;

#[test]
fn one_schema_under_two_addresses_is_refused_and_two_schemas_on_one_server_pass() {
    let mut w = World::on(Server::source(), Server::source()).with_shop(3, "RESTRICT");
    assert_finds(&w, "archive", &[]);
    w.config["destination"] = w.source.config();
    w.proxy_source();
    // The remedy for a trigger in the archive would drop it from production.
    w.source.sql("CREATE TRIGGER stamp BEFORE INSERT ON orders FOR EACH ROW SET NEW.note = 'new'");
    for mode in ["archive", "copy-only", "restore"] {
        assert_finds(&w, mode, &["same-data"]);
    }
    assert_finds(&w, "purge", &[]);
}

#[test]
fn settings_count_on_the_side_and_in_the_mode_that_they_endanger() {
    let server = Server::start(&[
        "--log-bin",
        "--sync-binlog=0",
        "--innodb-flush-log-at-trx-commit=2",
        "--binlog-format=STATEMENT",
    ]);
    let mut to = World::on(Server::source(), server.clone()).with_shop(3, "RESTRICT");
    let from = World::on(server.clone(), Server::destination()).with_shop(3, "RESTRICT");

    assert_finds(&to, "copy-only", &[]);
    assert_eq!(assert_finds(&to, "archive", &["not-durable"]).findings[0].remedy.lines().count(), 1);
    to.config["safety"] = json!({"allow_non_durable_destination": true});
    assert_finds(&to, "archive", &["not-durable?"]);
    server.sql("SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1");
    assert_finds(&to, "archive", &[]);

    assert_finds(&from, "copy-only", &[]);
    assert_eq!(assert_finds(&from, "purge", &["binlog-format"]).findings[0].remedy.lines().count(), 1);
    server.sql("SET GLOBAL binlog_format = 'ROW'");
    assert_finds(&from, "archive", &[]);

    server.sql("SET GLOBAL read_only = 1");
    assert_finds(&from, "copy-only", &[]);
    assert_finds(&from, "archive", &["read-only"]);
    assert_finds(&to, "purge", &["read-only"]);
}

#[test]
fn unusual_sql_modes_and_case_insensitive_names_change_no_finding() {
    let mode = "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY,PAD_CHAR_TO_FULL_LENGTH";
    // MySQL only accepts this option when its data directory is initialized.
    let folding = if is_mariadb() { "--lower-case-table-names=1" } else { "--partial-revokes=ON" };
    let server = Server::start(&[mode, folding, "--character-set-server=latin1"]);
    let mut w = World::on(server.clone(), server).with_shop(3, "CASCADE");
    let root = if is_mariadb() { "ORDERS" } else { "orders" };
    w.config["jobs"]["job"]["root_table"] = json!(root);
    assert_finds(&w, "archive", &[]);

    w.source.sql("CREATE TRIGGER gone AFTER DELETE ON orders FOR EACH ROW SET @seen = 1");
    w.job(root, "id = 1", [relation("items", "order_id", []).with("dependency_type", "1-1")]);
    assert_finds(&w, "archive", &["undeclared-relation", "delete-trigger", "not-one-to-one?"]);
}

#[test]
fn a_table_that_the_application_has_locked_is_not_waited_for() {
    let w = World::shop(3);
    let mut application = w.source.session();
    application.sql("LOCK TABLES items WRITE");
    assert_finds(&w, "archive", &[]);
}
