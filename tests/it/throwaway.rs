//! The throwaway servers, and the harness that the other tests trust.

use std::net::TcpStream;

use rowferry::mysql::{self, Secret};

use crate::harness::*;

#[test]
fn a_server_keeps_its_data_through_kill_9_and_leaves_nothing_behind() {
    let server = Server::start(&[]);
    let (port, folder) = (server.port, server.socket.parent().unwrap().to_owned());
    server.sql("CREATE DATABASE kept; CREATE TABLE kept.t (id INT PRIMARY KEY); INSERT INTO kept.t VALUES (7)");
    server.restart();
    assert_eq!(server.sql("SELECT id FROM kept.t"), [["7"]]);

    drop(server);
    assert!(!folder.exists());
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn root_cannot_sign_in_over_tcp() {
    let mut root = Server::source().db("").endpoint();
    (root.user, root.password) = ("root".to_owned(), Secret::default());
    // Which refusal MySQL gives for an unknown account is left to chance.
    assert!(!block_on(root.connect()).unwrap_err().is_transient());
}

#[test]
fn the_proxy_alters_a_statement_cuts_it_or_loses_its_answer() {
    let w = World::shop(3);
    let proxy = Proxy::to(w.source.server.port);
    let endpoint = mysql::Endpoint { port: proxy.port, ..w.source.endpoint() };
    for (verdict, answered, note) in
        [(Verdict::Cut, false, "note 1"), (Verdict::LoseAnswer, false, "other"), (Verdict::Pass, true, "other")]
    {
        proxy.on_statement(move |statement| {
            statement.replace("first", "other");
            if statement.is_commit() { verdict } else { Verdict::Pass }
        });
        let answer = block_on(async {
            let update = "BEGIN; UPDATE orders SET note = 'first' WHERE id = 1; COMMIT";
            mysql::execute(&mut endpoint.connect().await.unwrap(), update).await
        });
        assert_eq!(answer.is_ok(), answered);
        assert_eq!(w.source.value("SELECT note FROM orders WHERE id = 1"), note);
    }
}

#[test]
#[should_panic(expected = "1 rows are LOST")]
fn the_oracle_sees_a_lost_row() {
    let w = World::shop(3);
    w.source.sql("DELETE FROM items WHERE id = 10");
    w.assert_unharmed();
}
