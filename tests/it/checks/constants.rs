//! Constants in a filter that are not valid for the type that they are compared with.

use itertools::Itertools;
use rowferry::config::Filter;
use rowferry::preflight::{self, Code, Finding, Severity};

use super::pair;
use crate::harness::*;

const COLUMNS: &str = "at DATETIME, day DATE, stamp TIMESTAMP NULL, clock TIME, y YEAR, n INT, epoch BIGINT, \
    price DECIMAL(8, 2), flag BOOL, bits BIT(3), status VARCHAR(20), code CHAR(4) COLLATE utf8mb4_bin, raw BINARY(2), \
    state ENUM('open', 'closed', 'it''s', 'é') CHARSET latin1, digit ENUM('0', '1'), tags SET('a', 'b'), doc JSON";

/// Each invalid filter, and the part of it that the finding must quote.
const INVALID: &[(&str, &str)] = &[
    ("at > '31/12/2005'", "'31/12/2005'"),
    ("at > \"31/12/2005\"", "31/12/2005"),
    ("at > '31/12/05'", "'31/12/05'"),
    ("'2005-13-01' < `t`.`day`", "'2005-13-01'"),
    ("stamp >= '2005-02-30'", "'2005-02-30'"),
    ("at > 'yesterday' OR id = 1", "'yesterday'"),
    ("at > ''", "''"),
    ("at > '2005'", "'2005'"),
    ("at > '2005-12-31 25:00'", "25:00"),
    ("at > 2005-12-31", "2005-12-31"),
    ("at > (31/12/2005)", "31/12/2005"),
    ("epoch > 2005-12-31", "2005-12-31"),
    ("at < 2020", "2020"),
    ("at > 1231", "1231"),
    ("at > 201012", "201012"),
    ("at > 20051331", "20051331"),
    ("at > 1577836800", "1577836800"),
    ("at > UNIX_TIMESTAMP()", "UNIX_TIMESTAMP()"),
    ("at < NOW() - 30", "NOW() - 30"),
    ("day < CURDATE() - 1", "CURDATE() - 1"),
    ("at < SYSDATE() - 30", "SYSDATE() - 30"),
    ("at < (SELECT MAX(o.seen) FROM other o) - 30", "- 30"),
    ("at + 30 < NOW()", "NOW()"),
    ("DATE(at) > '31/12/2005'", "'31/12/2005'"),
    ("at > CONCAT('31/12/', YEAR(NOW()))", "31/12/"),
    ("at > DATE('31/12/2005')", "'31/12/2005'"),
    ("at < NOW() - INTERVAL '1 year' DAY", "1 year"),
    ("NOT at BETWEEN '2005-01-01' AND '31/12/2005'", "'31/12/2005'"),
    ("day NOT IN ('2005-01-01', '1.2.2005')", "'1.2.2005'"),
    ("'31/12/2005' BETWEEN day AND at", "'31/12/2005'"),
    ("'2005-01-01' < at < '2006-01-01'", "'2006-01-01'"),
    ("(at, id) > ('31/12/2005', 5)", "'31/12/2005'"),
    ("IF(at > 2005, 1, 0)", "2005"),
    ("clock > '25:61'", "'25:61'"),
    ("clock > 'noon'", "'noon'"),
    ("clock < CURTIME() - 30", "CURTIME() - 30"),
    ("y > 'last'", "'last'"),
    ("y < 20200101", "20200101"),
    ("n > 'abc'", "'abc'"),
    ("n > ''", "''"),
    ("n NOT IN ('1,2,3')", "'1,2,3'"),
    ("price > '1,5'", "'1,5'"),
    ("flag = 'true'", "'true'"),
    ("id = 1 + '2x'", "'2x'"),
    ("epoch < NOW() - INTERVAL 1 DAY", "NOW() - INTERVAL 1 DAY"),
    ("epoch > '2005-12-31'", "'2005-12-31'"),
    ("status = 0", "0"),
    ("status = FALSE", "FALSE"),
    ("LOWER(status) IN ('a', 0)", "0"),
    ("code <> 12", "12"),
    ("CASE status WHEN 0 THEN 1 END", "0"),
    ("state <> 'colsed'", "'colsed'"),
    ("state NOT IN ('open', 'kept')", "'kept'"),
    ("state <> 9", "9"),
    ("digit = 1", "1"),
    ("tags <> 'a,c'", "'a,c'"),
    ("id IN (SELECT t_id FROM other WHERE seen > '31/12/2005')", "'31/12/2005'"),
    ("id IN (SELECT t_id FROM other WHERE n = 0)", "0"),
    ("NOT EXISTS (SELECT 1 FROM other o WHERE o.t_id = t.id AND o.kind = 'hodl')", "'hodl'"),
    ("EXISTS (SELECT 1 FROM other o WHERE o.t_id = t.id AND t.state <> 'x')", "'x'"),
    ("EXISTS (SELECT 1 FROM other o JOIN other p ON p.t_id = o.t_id AND p.seen > 2005 WHERE o.t_id = t.id)", "2005"),
    ("EXISTS (SELECT 1 FROM other o WHERE GREATEST(o.seen, t.at) > 2005)", "2005"),
    ("id IN (SELECT t_id FROM other GROUP BY t_id HAVING MAX(seen) > 2005)", "2005"),
    ("id IN (SELECT t_id FROM (SELECT t_id, MAX(seen) m FROM other GROUP BY t_id HAVING m > 2005) d)", "2005"),
    ("id IN (WITH r AS (SELECT * FROM other) SELECT 0 UNION SELECT t_id FROM r WHERE seen > 2005)", "2005"),
    ("(SELECT MAX(seen) FROM other WHERE t_id = t.id) > 2005", "2005"),
];

const VALID: &[&str] = &[
    "1=1",
    "at < 20200101 AND at > 19991231235959 AND at <> 0",
    "at < '2020-01-01' AND day < '2020-1-1 12:00' AND stamp < '2020-01-01T00:00:00.123456' AND at > '20000101'",
    "at < \"2020/01/01\" AND stamp < '9999-12-31' AND stamp > '1000-01-01'",
    "at < NOW() - INTERVAL 1 DAY AND day < CURRENT_DATE AND at < DATE '2020-01-01' AND at < SYSDATE()",
    "at < '2020-01-01' + INTERVAL 1 DAY AND at < DATE_FORMAT(NOW(), '%Y-%m-01') AND at < FROM_UNIXTIME(1577836800)",
    "at < STR_TO_DATE('31/12/2005', '%d/%m/%Y') AND at < (SELECT MAX(seen) FROM other) - INTERVAL 1 DAY",
    "at <=> NULL OR at < day OR at < @unset OR COALESCE(at, stamp) < '2020-01-01' OR IFNULL(at, '2000-01-01') < NOW()",
    "YEAR(at) < 2020 AND YEAR(at) <= YEAR(NOW()) - 2 AND EXTRACT(YEAR_MONTH FROM at) < 202001 AND DATEDIFF(NOW(), at) > 30",
    "DATE_FORMAT(at, '%Y%m') < 202001 AND LEFT(code, 2) = 12 AND JSON_EXTRACT(doc, '$.n') > 5 AND JSON_VALUE(doc, '$.n') = 0",
    "clock < '17:30' AND clock > 93000 AND clock < CURTIME() AND TIME(at) BETWEEN '01:00:00' AND '100:00:00'",
    "y < 2020 AND y > '1900' AND y < YEAR(NOW()) - 5",
    "id = '5' AND price > '1.5' AND price < 1e3 AND n > -1 AND n <> '-7' AND n < 99999999999 AND n < 5000 - 10 - 1",
    "epoch < UNIX_TIMESTAMP() - 86400 AND epoch < UNIX_TIMESTAMP('2020-01-01') * 1000 AND FROM_UNIXTIME(epoch) < '2020-01-01'",
    "flag = TRUE AND bits = b'101' AND bits <> 0 AND n = 0x10 AND raw = x'0102' AND raw <> UNHEX('0304')",
    "status = '0' AND status <> '' AND status LIKE 5 AND LENGTH(status) > 0 AND 0 = status LIKE 'a%' AND status = n",
    "status < NOW() AND CAST(status AS DECIMAL(65, 10)) > 5 AND (status = 'a') = 1",
    "state IN ('open', 'CLOSED', 'it''s', 'é', '') AND state = 2 AND digit = '1' AND state LIKE 'x%'",
    "tags IN ('', 'b', 'a,b') AND tags & 1 = 1 AND FIND_IN_SET('a', tags) > 0",
    "id IN (SELECT t_id FROM other WHERE n = 'abc' AND kind = 'hold' GROUP BY t_id HAVING COUNT(*) > 1) AND n = 0",
    "status IN (SELECT t_id FROM other) AND CASE WHEN n > 1 THEN 'a' ELSE 'b' END = 'a'",
];

fn world(server: Server, keys: &str) -> World {
    let mut w = World::on(server, Server::destination());
    w.create(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, {COLUMNS}{keys});
         CREATE TABLE other (t_id INT, seen DATETIME, n VARCHAR(9), kind ENUM('hold'))"
    ));
    w
}

fn errors(db: &Db, filter: &str) -> Vec<Finding> {
    let report = block_on(preflight::check_condition(&db.endpoint(), "t", &Filter::parse(filter).unwrap()));
    report.findings.into_iter().filter(|finding| finding.severity == Severity::Error).collect()
}

#[track_caller]
fn assert_filters(db: &Db, invalid: &[(&str, &str)], valid: &[&str]) {
    let mut faults = Vec::new();
    for (filter, constant) in invalid {
        let errors = errors(db, filter);
        if !errors.iter().any(|error| error.code == Code::InvalidConstant && error.message.contains(constant)) {
            faults.push(format!("not refused for its constant: {filter}\n{}", errors.iter().join("\n")));
        }
    }
    for filter in valid {
        faults.extend(errors(db, filter).iter().map(|error| format!("refused: {filter}\n{error}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn invalid_constants_are_refused_and_valid_ones_pass_whatever_the_indexes_and_rows() {
    assert_filters(&world(Server::source(), "").source, INVALID, VALID);

    let w = world(Server::source(), ", KEY (at), KEY (day), KEY (stamp), KEY (n), KEY (status), KEY (state), KEY (y)");
    w.source.sql("INSERT INTO t (id, at, n, status) VALUES (1, NOW(), 1, 'a'), (2, NOW(), 2, 'b')");
    assert_filters(&w.source, INVALID, VALID);
}

#[test]
fn a_date_that_a_subquery_gives_as_text_is_checked_too() {
    let w = world(Server::source(), "");
    w.source.sql(
        "CREATE TABLE settings (name VARCHAR(9) PRIMARY KEY, value VARCHAR(20));
         INSERT INTO settings VALUES ('good', '2020-02-01'), ('later', '2021-02-01'), ('bad', '01/02/2020'), ('unset', NULL)",
    );
    let setting = |name: &str| format!("(SELECT value FROM settings WHERE name = '{name}')");
    let invalid = [
        format!("at > {}", setting("bad")),
        format!("CONCAT({}, ' 12:00') < at", setting("bad")),
        "day IN (SELECT value FROM settings)".to_owned(),
    ];
    let valid = [
        format!("at > {} OR at > {} OR at > {}", setting("good"), setting("unset"), setting("absent")),
        format!("at > STR_TO_DATE({}, '%d/%m/%Y')", setting("bad")),
        "day IN (SELECT value FROM settings WHERE name <> 'bad' -- a comment\n)".to_owned(),
        "at > (SELECT value FROM settings WHERE name = t.status)".to_owned(),
    ];
    let (invalid, valid) =
        (invalid.each_ref().map(|filter| (&**filter, "settings")), valid.each_ref().map(String::as_str));
    assert_filters(&w.source, &invalid, &valid);
    assert!(!errors(&w.source, invalid[0].0)[0].message.contains("2020"));
}

#[test]
fn constants_are_read_in_the_servers_sql_mode() {
    let w = world(Server::start(&["--sql-mode=ANSI,NO_BACKSLASH_ESCAPES"]), "");
    assert_filters(
        &w.source,
        &[("\"at\" > '31/12/' || '2005'", "31/12/"), (r"status = 'C:\' OR state <> 'x'", "'x'")],
        &["at = '0000-00-00 00:00:00' OR day = '0000-00-00'", "\"at\" > '2005-' || '12-31' AND n = \"id\""],
    );
}

#[test]
fn mariadbs_own_types_take_only_their_values() {
    if is_mariadb() {
        let w = pair("u UUID, ip INET6", "u UUID, ip INET6");
        let valid = "u <> '123e4567-e89b-12d3-a456-426614174000' AND ip <> '::1'";
        assert_filters(&w.source, &[("u <> 'none'", "'none'"), ("ip <> '1.2.3'", "'1.2.3'")], &[valid]);
    }
}

#[test]
fn a_long_list_takes_few_statements_and_its_one_bad_value_is_found() {
    let mut w = pair("raw BINARY(2)", "raw BINARY(2)");
    let list = |item: fn(u32) -> String| (0..3000).map(item).join(", ");
    let (texts, calls) = (list(|n| format!("'{n}'")), list(|n| format!("UNHEX('{n:04}')")));
    w.job("t", &format!("raw IN ({calls}) OR id IN ({texts}, '3 000')"), []);
    let statements = w.proxy_source().record();
    w.run("validate").assert_code(3).assert_says("'3 000'").assert_says("1 error");
    assert!(statements.lock().unwrap().len() < 100);
}

#[test]
fn no_run_starts_with_an_invalid_constant_even_without_the_checks() {
    let mut w = pair("at DATETIME", "at DATETIME");
    w.source.sql("INSERT INTO t VALUES (1, '2001-01-01'), (2, '2020-01-01')");
    w.expect(&[("t", "id = 2")]);
    for constant in ["'31/12/2005'", "2005-12-31"] {
        w.job("t", &format!("at > {constant}"), []);
        w.assert_refused(&w.run("purge --skip-validate-preflight"), 3, &["[invalid-constant]", constant]);
    }
}
