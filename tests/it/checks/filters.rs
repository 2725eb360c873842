use super::{assert_finds, pair};
use crate::harness::*;

#[test]
fn the_server_checks_the_filter_without_running_it() {
    let mut w = pair("v INT, at DATETIME, KEY (at)", "v INT, at DATETIME");
    w.source.sql(&format!(
        "INSERT INTO t SELECT n, n, '2020-01-01' FROM {}; ANALYZE TABLE t; CREATE TABLE calls (n INT);
         CREATE FUNCTION counted() RETURNS INT DETERMINISTIC BEGIN INSERT INTO calls VALUES (1); RETURN 1; END",
        numbers(3000)
    ));
    for (filter, expected) in [
        ("at < NOW() - INTERVAL 1 YEAR -- old", &[][..]),
        ("1=1", &[]),
        ("v = 3", &["full-scan?"]),
        ("YEAR(at) + 0 < 2000", &["full-scan?"]),
        ("COUNT(*) > 1", &["filter-refused"]),
        ("id IN (SELECT id FROM nowhere)", &["filter-refused"]),
        ("id = counted()", &["filter-writes"]),
    ] {
        w.job("t", filter, []);
        assert_finds(&w, "archive", expected);
    }
    assert_eq!(w.source.count("calls"), 0);
    w.job("t", "id = counted()", []);
    w.run("purge --skip-validate-preflight").assert_code(3).assert_says("[filter-writes]");
}

#[test]
fn a_warning_about_the_filter_quotes_no_row() {
    let mut w = pair("note VARCHAR(9)", "note VARCHAR(9)");
    w.source.sql("INSERT INTO t VALUES (1, 'it''s mine')");
    w.job("t", "id = 1 AND note + 1 = 0", []);
    let report = assert_finds(&w, "archive", &["filter-warning?"]);
    assert!(!report.to_string().contains("mine"), "{report}");
}

#[test]
fn an_unqualified_column_that_a_subquery_takes_from_the_outer_query_is_refused() {
    let mut w = pair("v INT", "v INT");
    w.source.sql("INSERT INTO t VALUES (1, 1); CREATE TABLE retired (t_id INT); INSERT INTO retired VALUES (7)");
    for (filter, expected) in [
        ("id IN (SELECT t_id FROM retired)", &[][..]),
        ("id IN (SELECT id FROM (SELECT t_id AS id FROM retired) r)", &[]),
        ("EXISTS (SELECT id FROM t o WHERE o.v = t.id) AND (SELECT v) > 0", &[]),
        ("(SELECT t.v - SUM(t_id) FROM retired WHERE t_id = t.id) = 0", &[]),
        ("EXISTS (SELECT id FROM retired WHERE t_id = t.id)", &["outer-column?"]),
        ("EXISTS (SELECT 1 FROM retired WHERE id = t.id)", &["outer-column?"]),
        ("id IN (SELECT nonsense FROM retired)", &["filter-refused"]),
        (r"id <= (SELECT MAX(`id`) FROM retired WHERE t_id <> t.v AND 'é\\)' <> '')", &["outer-column"]),
        ("id IN (WITH r AS (SELECT t_id FROM retired) SELECT t_id FROM r UNION SELECT id FROM r)", &["outer-column"]),
        ("id IN (SELECT t.v - `t`.`v` + id FROM retired)", &["outer-column"]),
        (
            "EXISTS (WITH r AS (SELECT t_id FROM retired) SELECT 1 FROM t o WHERE t.id IN (SELECT id FROM r))",
            &["outer-column"],
        ),
        ("id IN (SELECT id FROM retired)", &["outer-column"]),
    ] {
        w.job("t", filter, []);
        assert_finds(&w, "archive", expected);
    }
    w.run("archive --skip-validate-preflight").assert_code(3).assert_says("no column id");
    assert_eq!(w.source.count("t"), 1);
}

#[test]
fn a_filter_that_could_not_be_checked_does_not_pass() {
    let mut w = pair("v INT", "v INT");
    w.source.sql("CREATE TABLE retired (t_id INT)");
    w.job("t", "id IN (SELECT id FROM retired)", []);
    let mut application = w.source.session();
    application.sql("LOCK TABLES retired WRITE");
    assert_finds(&w, "purge", &["unreachable"]);
}

#[test]
fn a_filter_on_a_view_that_the_account_may_not_explain_is_still_checked() {
    let mut w = pair("v INT", "v INT");
    w.source.sql("CREATE TABLE gone (t_id INT, at DATE); CREATE VIEW retired AS SELECT * FROM gone");
    let app = &w.source.name;
    let user = w.source.account(&[&format!("ALL ON {app}.t"), &format!("SELECT ON {app}.retired"), "PROCESS ON *.*"]);
    w.config["source"] = w.source.config().with("user", &user).with("password", &user);
    for (filter, expected) in [
        ("id IN (SELECT t_id FROM retired)", &[][..]),
        ("id IN (SELECT id FROM retired)", &["outer-column"]),
        ("id IN (SELECT t_id FROM retired WHERE at > 2020)", &["invalid-constant"]),
    ] {
        w.job("t", filter, []);
        assert_finds(&w, "purge", expected);
    }
}
