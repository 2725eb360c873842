use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::harness::{World, is_mariadb, relation};

#[derive(Clone, Copy)]
pub struct ColumnKind {
    pub sql: &'static str,
    /// Values that a careless copy would change, between `|`.
    edges: &'static str,
    random: fn(&mut StdRng) -> String,
}

impl ColumnKind {
    /// An expression for `Db::load`, whose lax SQL mode makes whatever does not fit into something that does.
    pub fn value(&self, rng: &mut StdRng) -> String {
        if rng.random_bool(0.7) { (self.random)(rng) } else { (*self.edges().choose(rng).unwrap()).to_owned() }
    }

    fn edges(&self) -> Vec<&'static str> {
        self.edges.split('|').chain(["NULL"]).collect()
    }
}

pub fn all() -> Vec<ColumnKind> {
    let kind = |sql, edges, random| ColumnKind { sql, edges, random };
    let limits = "0|-1|-99999999999999999999|99999999999999999999";
    let words = r#"''|' '|'NULL'|'a\\b''c\0d\Z%_";? 😀  '|'\r\n\t'|'0x41'"#;
    let bytes = "''|X'00'|X'00FF20'|X'5C27'|X'FBFE'";
    let dates = "'0000-00-00'|'2020-00-00'|'2021-02-31'|'0001-01-01'|'9999-12-31 23:59:59.999999'";
    let mut kinds = vec![
        kind("TINYINT(1)", limits, integer as fn(&mut StdRng) -> String),
        kind("SMALLINT UNSIGNED", limits, integer),
        kind("MEDIUMINT", limits, integer),
        kind("INT(12) ZEROFILL", limits, integer),
        kind("BIGINT", limits, integer),
        kind("BIGINT UNSIGNED", limits, integer),
        kind("DECIMAL(65, 30)", "'-0.000000000000000000000000000001'|1e60", decimal),
        kind("DECIMAL(9, 2) ZEROFILL", limits, decimal),
        kind("FLOAT", "0.010516252390057362|16777215|3.402823466e38|1e-40|-0e0", float),
        kind("FLOAT(12, 4)", "1234.5678|-0.0001|99999999.9999", decimal),
        kind("DOUBLE", "0.1e0 + 0.2e0|1.7976931348623157e308|5e-324|-0e0|1e15|1e22", double),
        kind("DOUBLE(30, 10)", "0.1|12345678901234567890.0123456789", decimal),
        kind("BIT(1)", "0|1", integer),
        kind("BIT(64)", "0|5|0x8000000000000001|0xFFFFFFFFFFFFFFFF", integer),
        kind("YEAR", "0|'0'|1901|2155", |rng| rng.random_range(1901..=2155).to_string()),
        kind("DATE", dates, moment),
        kind("DATETIME", dates, moment),
        kind("DATETIME(6)", dates, moment),
        kind("TIMESTAMP(6)", "'0000-00-00'|FROM_UNIXTIME(1)|FROM_UNIXTIME(2147483647.999999)", moment),
        kind("TIME(6)", "'-838:59:59'|'838:59:59'|'-00:00:00.000001'", moment),
        kind("ENUM('2', '1', '', 'it''s')", "'1'|'2'|''|'not a member'", |rng| rng.random_range(0..5).to_string()),
        kind("SET('2', '1', 'é')", "''|'1'|'2,é'", |rng| rng.random_range(0..8).to_string()),
        kind("CHAR(20) CHARSET utf8mb4", words, text),
        kind("VARCHAR(40) CHARSET utf8mb4", words, text),
        kind("VARCHAR(40) CHARSET utf8mb3", words, text),
        kind("TEXT CHARSET utf8mb4", words, text),
        kind("LONGTEXT COLLATE utf8mb4_bin", "REPEAT('é\\\\', 9000)", text),
        kind("CHAR(9) CHARSET utf16", words, text),
        kind("VARCHAR(9) CHARSET utf32", words, text),
        kind("VARCHAR(9) CHARSET ucs2", "_ucs2 X'D800'|_ucs2 X'0027005C'", binary),
        kind("VARCHAR(40) CHARSET latin1", "_latin1 X'E9'|_latin1 X'818DC3A9'", binary),
        kind("TINYTEXT CHARSET ascii", words, binary),
        kind("VARCHAR(40) CHARSET cp1250", "_cp1250 X'81838890'", binary),
        kind("VARCHAR(40) CHARSET gbk", "_gbk X'A140'|_gbk X'BF5C'|_gbk X'FEFE'", binary),
        kind("VARCHAR(40) CHARSET sjis", "_sjis X'5C'|_sjis X'815F'|_sjis X'955C'|_sjis X'F040'", binary),
        kind("VARCHAR(40) CHARSET cp932", "_cp932 X'8790'|_cp932 X'ED40'|_cp932 X'FA4A'", binary),
        kind("BINARY(4)", bytes, binary),
        kind("VARBINARY(40)", bytes, binary),
        kind("BLOB", bytes, binary),
        kind("LONGBLOB", "REPEAT(X'00275CFF', 5000)", binary),
        kind("POINT", "POINT(1e-300, -0e0)", point),
        kind(
            "GEOMETRY",
            "ST_GeomFromText('POINT(1.5 2)', 4326)|ST_GeomFromText('GEOMETRYCOLLECTION(LINESTRING(0 0, 1 0.1))')",
            point,
        ),
        kind(
            "JSON",
            r#"'null'|'""'|'{"b": [1, 1.0, 18446744073709551615], "a": "é\\u0000\\\\"}'|JSON_OBJECT('price', 19.90)"#,
            |rng| json(rng, 2),
        ),
    ];
    if is_mariadb() {
        kinds.push(kind(
            "UUID",
            "'00000000-0000-0000-0000-000000000000'|'123e4567-e89b-12d3-a456-426614174000'",
            |rng| format!("'{:08x}-0000-4000-8000-{:012x}'", rng.random::<u32>(), rng.random::<u32>()),
        ));
        kinds.push(kind("INET6", "'::'|'::ffff:192.0.2.1'", |rng| format!("'2001:db8::{:x}'", rng.random::<u16>())));
        kinds.push(kind("INET4", "'0.0.0.0'", |rng| format!("'192.0.2.{}'", rng.random::<u8>())));
        kinds.push(kind("TEXT COMPRESSED", "REPEAT('ab', 999)", text));
    } else {
        kinds.push(kind("VARCHAR(40) CHARSET gb18030", "_gb18030 X'8130D330'|_gb18030 X'FE39FE39'", binary));
    }
    kinds
}

impl World {
    /// A root with a child table for each type, which holds its edge values and `random` more. All is expected to go.
    pub fn with_every_type(mut self, random: usize, rng: &mut StdRng) -> Self {
        let mut schema = "CREATE TABLE roots (id INT PRIMARY KEY)".to_owned();
        let mut data = "INSERT INTO roots VALUES (0), (1)".to_owned();
        let mut relations = Vec::new();
        for kind in all() {
            let table = kind.sql.to_lowercase().split(|c: char| !c.is_ascii_alphanumeric()).join("");
            let table = format!("of_{table}");
            schema +=
                &format!("; CREATE TABLE {table} (id INT PRIMARY KEY, root INT, v {} NULL, KEY (root))", kind.sql);
            let values = kind.edges().into_iter().map(str::to_owned).chain((0..random).map(|_| (kind.random)(rng)));
            let rows = values.enumerate().map(|(id, value)| format!("({id}, {}, {value})", id % 2)).join(", ");
            data += &format!("; INSERT INTO {table} VALUES {rows}");
            relations.push(relation(&table, "root", []));
        }
        self.create(&schema);
        self.source.load(&data);
        self.job("roots", "1=1", relations);
        self.expect_everything();
        self
    }
}

fn integer(rng: &mut StdRng) -> String {
    (rng.random::<i64>() >> rng.random_range(0..64)).to_string()
}

fn decimal(rng: &mut StdRng) -> String {
    format!("{}.{}0", integer(rng), rng.random::<u64>() >> rng.random_range(0..64))
}

fn float(rng: &mut StdRng) -> String {
    let number = f32::from_bits(rng.random());
    format!("{:e}", if number.is_finite() { number.into() } else { 0.1 })
}

fn double(rng: &mut StdRng) -> String {
    let number = if rng.random() { f64::from_bits(rng.random()) } else { rng.random::<f64>() * 1000.0 };
    format!("{:e}", if number.is_finite() { number } else { 0.1 })
}

fn moment(rng: &mut StdRng) -> String {
    format!("FROM_UNIXTIME({}.{:06})", rng.random_range(1..i32::MAX), rng.random_range(0..1_000_000))
}

fn text(rng: &mut StdRng) -> String {
    let letters: Vec<char> = "aZ0 '\"\\\0\n%?;éß中😀\u{feff}".chars().collect();
    let text: String = (0..rng.random_range(0..9)).map(|_| letters.choose(rng).unwrap()).collect();
    format!("_utf8mb4 X'{}'", hex::encode(text))
}

fn binary(rng: &mut StdRng) -> String {
    format!("X'{}'", hex::encode((0..rng.random_range(0..5) * 2).map(|_| rng.random()).collect::<Vec<u8>>()))
}

fn point(rng: &mut StdRng) -> String {
    format!("POINT({}, {})", double(rng), double(rng))
}

fn json(rng: &mut StdRng, depth: u32) -> String {
    let member = |rng: &mut StdRng| match rng.random_range(0..if depth > 0 { 8 } else { 6 }) {
        0 => integer(rng),
        1 => decimal(rng),
        2 => double(rng),
        3 => text(rng),
        4 => moment(rng),
        5 => ["NULL", "TRUE", "DATE '2020-02-29'", "TIME '01:02:03'"].choose(rng).unwrap().to_string(),
        _ => json(rng, depth - 1),
    };
    let size = rng.random_range(0..4);
    if rng.random() {
        format!("JSON_ARRAY({})", (0..size).map(|_| member(rng)).join(", "))
    } else {
        format!("JSON_OBJECT({})", (0..size).map(|_| format!("{}, {}", text(rng), member(rng))).join(", "))
    }
}
