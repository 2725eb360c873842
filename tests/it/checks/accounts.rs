use rowferry::mysql::{Endpoint, ErrorClass, Secret};

use super::{assert_finds, paste_remedies};
use crate::harness::*;

fn sign_in(w: &mut World, side: &str, user: &str) {
    w.config[side]["user"] = json!(user);
    w.config[side]["password"] = json!(user);
}

/// Adds `constraints-unseen` on MariaDB. MySQL 8.4 shows InnoDB's list of foreign keys to every account.
fn with_unseen_constraints<'a>(others: &[&'a str]) -> Vec<&'a str> {
    others.iter().copied().chain(is_mariadb().then_some("constraints-unseen")).collect()
}

/// Adds `replication-unseen` on MySQL, where the binary log is on by default.
fn with_unseen_replication<'a>(others: &[&'a str]) -> Vec<&'a str> {
    others.iter().copied().chain((!is_mariadb()).then_some("replication-unseen")).collect()
}

fn one_table() -> World {
    let mut w = World::new();
    w.create("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    w.job("t", "id < 9", []);
    w
}

#[test]
fn a_reader_may_copy_and_the_remedies_let_it_delete() {
    let mut w = one_table();
    let user = w.source.account(&[&format!("SELECT ON {}.*", w.source.name)]);
    sign_in(&mut w, "source", &user);
    assert_finds(&w, "copy-only", &[]);
    assert_finds(&w, "purge --force-triggers", &with_unseen_constraints(&["missing-privilege"]));
    paste_remedies(
        &w,
        &assert_finds(&w, "archive", &with_unseen_constraints(&["missing-privilege", "triggers-unseen"])),
    );
    assert_finds(&w, "archive", &[]);
    paste_remedies(&w, &assert_finds(&w, "restore", &with_unseen_replication(&["missing-privilege"])));
    assert_finds(&w, "restore", &[]);
}

#[test]
fn the_archive_and_the_tracking_schema_each_name_what_is_lacking() {
    let mut w = one_table();
    let tracking = Db::fresh(&w.destination.server, "tracking");
    w.config["destination"]["job_schema"] = json!(tracking.name);
    let user = w
        .destination
        .account(&[&format!("SELECT ON {}.*", w.destination.name), &format!("SELECT, INSERT ON {}.*", tracking.name)]);
    sign_in(&mut w, "destination", &user);
    assert_finds(&w, "purge", &["missing-privilege"]);
    let report = assert_finds(
        &w,
        "archive",
        &with_unseen_replication(&["missing-privilege", "missing-privilege", "triggers-unseen"]),
    );
    assert!(report.to_string().contains("GRANT UPDATE, DELETE, CREATE, CREATE VIEW ON"), "{report}");
    paste_remedies(&w, &report);
    assert_finds(&w, "archive", &[]);
    tracking.sql(&format!("DROP DATABASE {}", tracking.name));
}

#[test]
fn privileges_count_through_a_role_once_it_is_the_default() {
    let mut w = one_table();
    let (app, user) = (w.source.name.clone(), w.source.account(&[&format!("SELECT ON {}.*", w.source.name)]));
    w.source.sql(&format!(
        "CREATE ROLE inner_{user}; GRANT DELETE, TRIGGER ON {app}.* TO inner_{user}; GRANT PROCESS ON *.* TO inner_{user};
         CREATE ROLE outer_{user}; GRANT inner_{user} TO outer_{user}; GRANT outer_{user} TO {user}"
    ));
    sign_in(&mut w, "source", &user);
    assert_finds(&w, "archive", &with_unseen_constraints(&["missing-privilege", "triggers-unseen"]));
    w.source.sql(&format!("SET DEFAULT ROLE outer_{user} {} {user}", if is_mariadb() { "FOR" } else { "TO" }));
    assert_finds(&w, "archive", &[]);
}

#[test]
fn an_account_that_sees_only_some_columns_may_not_archive() {
    let mut w = one_table();
    w.source.sql("ALTER TABLE t ADD secret INT INVISIBLE");
    let user =
        w.source.account(&[&format!("SELECT (id, v), DELETE, TRIGGER ON {}.t", w.source.name), "PROCESS ON *.*"]);
    sign_in(&mut w, "source", &user);
    w.run("validate").assert_code(3).assert_says("[columns-unseen]");
}

#[test]
fn a_wrong_password_is_distinguished_from_a_server_that_is_down() {
    let mut w = one_table();
    w.config["destination"]["password"] = json!("wrong-secret");
    let report = assert_finds(&w, "archive", &["refused"]);
    assert!(!report.unreachable() && !report.to_string().contains("wrong-secret"), "{report}");

    let mut w = one_table();
    w.proxy_source().on_statement(|_| Verdict::Cut);
    assert!(assert_finds(&w, "archive", &["unreachable"]).unreachable());
}

#[test]
fn a_schemas_name_in_a_grant_is_a_pattern_only_without_partial_revokes() {
    for literal in [false, true].into_iter().filter(|literal| !(*literal && is_mariadb())) {
        let server = Server::start(&[if literal { "--partial-revokes=ON" } else { "--loose-partial-revokes=OFF" }]);
        server.sql(
            "CREATE DATABASE my_shop; CREATE DATABASE my_log; CREATE DATABASE myxlog;
             CREATE TABLE my_shop.t (id INT PRIMARY KEY); INSERT INTO my_shop.t VALUES (1);
             CREATE TRIGGER my_shop.gone AFTER DELETE ON my_shop.t FOR EACH ROW SET @seen = 1",
        );
        let (shop, mut w) = (server.db("my_shop"), World::on(server.clone(), server.clone()));
        let user = shop.account(&["SELECT, DELETE ON my_shop.t", r"TRIGGER ON `my\_shop`.*", "PROCESS ON *.*"]);
        w.config["source"] = shop.config().with("user", &user).with("password", &user);
        w.job("t", "1=1", []);
        w.run("purge").assert_code(3).assert_says(if literal { "[triggers-unseen]" } else { "[delete-trigger]" });
        assert_eq!(shop.count("t"), 1);

        // The GRANT for the tracking schema must not give access to another schema, or override a grant that the
        // account already has.
        let user = shop.account(&[if literal { "SELECT, DROP ON my_log.*" } else { r"SELECT, DROP ON `my\_l%`.*" }]);
        w.config["source"] = shop.config();
        w.config["destination"] = server.db("my_log").config().with("user", &user).with("password", &user);
        shop.sql("DROP TRIGGER gone");
        paste_remedies(&w, &assert_finds(&w, "purge", &["missing-privilege"]));
        w.run("purge").assert_ok();
        let held = format!("SELECT drop_priv FROM mysql.db WHERE user = '{user}'");
        assert!(shop.column(&held).iter().all(|held| held == "Y"));
        let endpoint = Endpoint { password: Secret::new(&user), user, ..server.db("myxlog").endpoint() };
        assert_eq!(block_on(endpoint.connect()).unwrap_err().class, ErrorClass::Denied);
    }
}
