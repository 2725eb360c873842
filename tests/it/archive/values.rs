use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::harness::*;

fn table(columns: &str, insert: &str) -> World {
    let mut w = World::new();
    w.create(&format!("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, {columns})"));
    w.source.load(&format!("INSERT INTO t {insert}"));
    w.job("t", "1=1", []);
    w.expect_everything();
    w
}

#[test]
fn values_of_every_type_arrive_as_stored_and_are_recognised_there() {
    let w = World::new().with_every_type(200, &mut StdRng::seed_from_u64(1));
    w.assert_copied(&w.run("copy-only --skip-verify"));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn json_keeps_the_types_that_its_text_does_not_show() {
    let members = [
        "19.90",
        "12345678901234567890.123456",
        "CAST(5 AS DECIMAL(9, 0))",
        "0.1e0 + 0.7e0",
        "1e2",
        "DATE '2020-02-29'",
        "TIME '-01:02:03.5'",
        "TIMESTAMP '2020-02-29 01:02:03'",
        "'2020-02-29'",
        "CAST('bytes' AS BINARY)",
        "'base64:type15:Ynl0ZXM='",
        "18446744073709551615",
    ];
    let rows = members.map(|member| format!("(JSON_OBJECT('a.\"b', JSON_ARRAY(1, {member})))"));
    let w = table("v JSON", &format!("(v) VALUES {}", rows.join(", ")));
    let types = r#"SELECT JSON_TYPE(JSON_EXTRACT(v, '$."a.\\"b"[1]')) FROM t ORDER BY id"#;
    let before = w.source.column(types);
    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.column(types), before);
}

#[test]
fn a_value_larger_than_a_protocol_packet_arrives() {
    let w = table("v LONGBLOB", "VALUES (1, 'before'), (2, REPEAT(X'00275CFF', 5000000)), (3, 'after')");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_first_column_larger_than_a_protocol_packet_does_not_end_the_result() {
    let mut w = World::new();
    w.create("CREATE TABLE t (v LONGTEXT, id INT PRIMARY KEY)");
    w.source.load("INSERT INTO t VALUES (REPEAT('a', 17000000), 1), ('after', 2)");
    w.job("t", "1=1", []);
    w.expect_everything();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn key_zero_and_negative_keys_stay_as_they_are() {
    let w = table("v INT", "VALUES (-5, 1), (0, 2), (9, 3)");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn generated_invisible_defaulted_and_oddly_named_columns_arrive() {
    let w = table(
        "`order` INT, `a b;'?` INT, twice INT AS (`order` * 2) STORED, half INT AS (`order` DIV 2) VIRTUAL,
         secret INT DEFAULT 0 INVISIBLE, unset INT DEFAULT 5,
         made DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP",
        "(`order`, `a b;'?`, secret, unset, made) VALUES (4, 1, 77, NULL, '2001-02-03 04:05:06')",
    );
    w.assert_moved(&w.run("archive"));
}
