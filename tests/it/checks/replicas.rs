use super::assert_finds;
use crate::harness::*;

const TABLE: &str = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY)";

fn server_with_binlog(options: &[&str]) -> Server {
    let common = [
        "--log-bin",
        "--sync-binlog=1",
        "--log-slave-updates",
        "--loose-gtid-mode=ON",
        "--loose-enforce-gtid-consistency=ON",
    ];
    Server::start(&[&common, options].concat())
}

/// A job from the schema `shop` of one server to that of another.
fn between(source: &Server, destination: &Server) -> World {
    let mut w = World::new();
    (w.config["source"], w.config["destination"]) = (source.db("shop").config(), destination.db("shop").config());
    w.job("t", "id < 9", []);
    w
}

#[test]
fn replicas_that_carry_the_schema_are_refused_and_no_others() {
    let [primary, replica, far, stranger] = std::thread::scope(|scope| {
        let ids = ["--server-id=1", "--server-id=2", "--server-id=3", "--server-id=4"];
        ids.map(|id| scope.spawn(move || server_with_binlog(&[id]))).map(|start| start.join().unwrap())
    });
    replica.replicate_from(&primary);
    far.replicate_from(&replica);
    primary.sql(TABLE);
    stranger.sql(TABLE);
    replica.catch_up_with(&primary);
    far.catch_up_with(&replica);

    assert_finds(&between(&primary, &replica), "archive", &["same-data"]);
    assert_finds(&between(&replica, &primary), "archive", &["same-data"]);
    assert_finds(&between(&primary, &far), "archive", &["same-data"]);
    // Each side may be a replica of an unrelated server.
    assert_finds(&between(&stranger, &replica), "archive", &[]);
    assert_finds(&between(&replica, &stranger), "archive", &[]);

    // A schema with a different name on the replica is not replicated, so it can be the archive.
    replica.sql("CREATE DATABASE cold; CREATE TABLE cold.t (id INT PRIMARY KEY)");
    let mut w = between(&primary, &replica);
    w.config["destination"]["database"] = json!("cold");
    assert_finds(&w, "archive", &[]);

    // An intermediate server could have renamed the schema, and the last server in the chain cannot detect that.
    far.catch_up_with(&replica);
    let mut chain = between(&primary, &far);
    chain.config["destination"]["database"] = json!("cold");
    assert_finds(&chain, "archive", &["replication-unseen"]);
    chain.config["source"] = stranger.db("shop").config();
    assert_finds(&chain, "archive", &[]);

    replica.sql("STOP REPLICA");
    assert_finds(&between(&primary, &replica), "archive", &["same-data"]);

    let mut blind = between(&primary, &replica);
    let user = replica.db("shop").account(&["ALL ON shop.*"]);
    blind.config["destination"] = replica.db("shop").config().with("user", &user).with("password", &user);
    let report = assert_finds(&blind, "archive", &["replication-unseen"]);
    replica.sql(report.findings[0].remedy.lines().last().unwrap());
    assert_finds(&blind, "archive", &["same-data"]);

    let filter = |maria: &str, mysql: &str| replica.sql(if is_mariadb() { maria } else { mysql });
    filter(
        "SET GLOBAL replicate_wild_do_table = 'blog.%'",
        "CHANGE REPLICATION FILTER REPLICATE_WILD_DO_TABLE = ('blog.%')",
    );
    assert_finds(&between(&primary, &replica), "archive", &[]);
    filter(
        "SET GLOBAL replicate_wild_do_table = '', GLOBAL replicate_rewrite_db = 'a->b,shop->cold'",
        "CHANGE REPLICATION FILTER REPLICATE_WILD_DO_TABLE = (), REPLICATE_REWRITE_DB = ((a, b), (shop, cold))",
    );
    assert_finds(&w, "archive", &["same-data"]);
    let user = replica.db("cold").account(&["ALL ON cold.*"]);
    w.config["destination"] = replica.db("cold").config().with("user", &user).with("password", &user);
    assert_finds(&w, "archive", &["replication-unseen"]);
}

#[test]
fn a_server_with_the_same_id_and_schema_is_another_server() {
    let (original, clone) = (server_with_binlog(&["--server-id=1"]), server_with_binlog(&["--server-id=1"]));
    original.sql(TABLE);
    clone.sql(TABLE);
    assert_finds(&between(&original, &clone), "archive", &[]);
}

#[test]
fn an_account_that_cannot_see_replication_may_delete_only_where_the_source_feeds_no_replica() {
    for (source, expected) in
        [(server_with_binlog(&[]), &["replication-unseen"][..]), (Server::start(&["--skip-log-bin"]), &[])]
    {
        let mut w = World::on(source, Server::destination()).with_shop(3, "RESTRICT");
        let user = w.destination.account(&[&format!("ALL ON {}.*", w.destination.name)]);
        w.config["destination"] = w.destination.config().with("user", &user).with("password", &user);
        assert_finds(&w, "purge", &[]);
        w.run("validate --mode copy-only").assert_ok();
        for finding in assert_finds(&w, "archive", expected).findings {
            w.destination.sql(finding.remedy.lines().last().unwrap());
        }
        w.assert_moved(&w.run("archive"));
    }
}

/// The proxy renames the Replicate_Rewrite_DB column, to imitate MariaDB 10.6, which does not report it.
#[test]
fn a_replica_that_does_not_report_its_rewrites_is_refused_until_a_filter_excludes_the_schema() {
    let (primary, replica) = (
        server_with_binlog(&["--server-id=1"]),
        server_with_binlog(&["--server-id=2", "--replicate-rewrite-db=shop->cold"]),
    );
    primary.sql(TABLE);
    replica.sql(&TABLE.replace("shop", "cold"));
    replica.replicate_from(&primary);
    primary.db("shop").sql("INSERT INTO t VALUES (1)");
    replica.catch_up_with(&primary);

    let mut w = between(&primary, &replica);
    let proxy = Proxy::to(replica.port);
    w.config["destination"] = replica.db("cold").config().with("port", proxy.port);
    proxy.on_answer(|_, answer| {
        let name = b"Replicate_Rewrite_DB";
        if let Some(at) = answer.windows(name.len()).position(|part| part == name) {
            answer[at] = b'_';
        }
        Verdict::Pass
    });
    w.run("archive --skip-validate-preflight").assert_code(3).assert_says("[replication-unseen]");
    assert_eq!((primary.db("shop").count("t"), replica.db("cold").count("t")), (1, 1));

    replica.restart_with("--replicate-wild-ignore-table=cold.%");
    assert_finds(&w, "archive", &[]);
}
