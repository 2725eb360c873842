//! A migration that is interrupted resumes where it stopped, also where its statements cannot be run twice.

use std::sync::atomic::{AtomicUsize, Ordering};

use rowferry::mysql::Endpoint;
use rowferry::store::migrate::apply;

use crate::harness::*;

const MIGRATIONS: [&str; 2] = [
    "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, old INT);\nINSERT INTO t VALUES (1, 0, 0);\n",
    "ALTER TABLE t ADD COLUMN added INT;\nUPDATE t SET n = n + 1;\nCREATE INDEX by_n ON t (n);\nALTER TABLE t DROP COLUMN old;\n",
];

fn migrate(endpoint: &Endpoint, migrations: &[&str]) -> rowferry::mysql::Result<()> {
    block_on(async { apply(&mut endpoint.connect_tracking().await?, migrations).await })
}

/// A migration travels as one request, so the proxy ends that request after each of its statements in turn.
#[test]
fn each_statement_takes_effect_once_wherever_the_connection_is_cut() {
    let server = Server::destination();
    let proxy = Proxy::to(server.port);
    for step in 0.. {
        let db = Db::fresh(&server, "migrated");
        let (left, (struck, strike)) = (AtomicUsize::new(step), std::sync::mpsc::channel());
        proxy.on_statement(move |statement| {
            let sql = statement.sql().into_owned();
            let ends = sql.match_indices(';').map(|(at, _)| at).chain([sql.len()]);
            for end in ends.filter(|_| sql.contains("INSERT INTO rowferry_migration")) {
                if left.fetch_sub(1, Ordering::SeqCst) == 0 {
                    statement.payload.truncate(1 + end);
                    struck.send(()).unwrap();
                    return Verdict::LoseAnswer;
                }
            }
            Verdict::Pass
        });
        let first = migrate(&Endpoint { port: proxy.port, ..db.endpoint() }, &MIGRATIONS);
        assert_eq!(first.is_err(), strike.try_recv().is_ok(), "{first:?}");
        migrate(&db.endpoint(), &MIGRATIONS).unwrap_or_else(|error| panic!("after a cut at step {step}: {error}"));
        assert_eq!(db.sql("SELECT *, added IS NULL FROM t FORCE INDEX (by_n)")[0].len(), 4);
        assert_eq!(db.column("SELECT CONCAT(id, ' ', n) FROM t"), ["1 1"], "after a cut at step {step}");
        assert_eq!(db.column("SELECT version FROM rowferry_migration ORDER BY version"), ["1", "2"]);
        db.sql(&format!("DROP DATABASE {}", db.name));
        if first.is_ok() {
            return assert!(step > 20, "only {step} steps were tried");
        }
    }
}

#[test]
fn a_column_that_someone_else_added_is_never_taken_for_the_migrations_own() {
    let db = Db::fresh(&Server::destination(), "migrated");
    migrate(&db.endpoint(), &MIGRATIONS[..1]).unwrap();
    db.sql("ALTER TABLE t ADD COLUMN added TEXT");
    for _ in 0..2 {
        assert_eq!(migrate(&db.endpoint(), &MIGRATIONS).unwrap_err().number, Some(1060));
    }
    db.sql("ALTER TABLE t DROP COLUMN added");
    migrate(&db.endpoint(), &MIGRATIONS).unwrap();
    assert_eq!(db.value("SELECT n FROM t"), "1");
}
