use rowferry::schema::{self, DeleteRule};

use super::{assert_finds, paste_remedies};
use crate::harness::*;

#[test]
fn an_undeclared_constraint_is_refused_with_the_line_that_declares_it() {
    let mut w = World::new().with_shop(3, "CASCADE");
    w.job("orders", "id = 1", [relation("items", "order_id", []), relation("shipments", "order_id", [])]);
    assert_finds(&w, "copy-only", &["undeclared-relation?"]);
    let report = assert_finds(&w, "archive", &["undeclared-relation"]);
    assert!(report.findings[0].message.contains("without a copy"), "{report}");

    let line = report.findings[0].remedy.lines().last().unwrap();
    w.config["jobs"]["job"]["relations"][1]["relations"] = serde_yaml::from_str(line).unwrap();
    assert_finds(&w, "archive", &[]);
}

#[test]
fn a_table_that_only_blocks_covers_its_constraint_and_needs_no_archive() {
    let mut w = World::shop(3);
    w.destination.sql("DROP TABLE parcels, shipments");
    w.job(
        "orders",
        "id = 1",
        [relation("items", "order_id", []), relation("shipments", "order_id", []).with("action", "block")],
    );
    assert_finds(&w, "archive", &[]);
    assert_finds(&w, "restore", &[]);
}

#[test]
fn a_match_does_not_cover_a_constraint() {
    let mut w = World::shop(3);
    w.config["jobs"]["job"]["relations"][0]["match"] = json!({"sku": "some"});
    assert_finds(&w, "purge", &["undeclared-relation"]);
}

#[test]
fn a_constraint_from_a_schema_that_the_account_cannot_see_is_found() {
    let mut w = World::shop(3);
    let (app, other) = (w.source.name.clone(), format!("{}-é", w.source.name));
    w.source.sql(&format!(
        "CREATE DATABASE `{other}`; CREATE TABLE `{other}`.`re views` (id INT PRIMARY KEY, order_id BIGINT,
           FOREIGN KEY (order_id) REFERENCES {app}.orders (id) ON DELETE SET NULL)"
    ));
    let user = w.source.account(&[&format!("ALL ON {app}.*"), "PROCESS ON *.*"]);
    w.config["source"] = w.source.config().with("user", &user).with("password", &user);
    let report = assert_finds(&w, "archive", &["undeclared-relation"]);
    assert!(report.to_string().contains(&format!("{other}.re views(order_id)")), "{report}");

    let incoming = block_on(async {
        let mut connection = w.source.endpoint().connect().await.unwrap();
        schema::incoming_foreign_keys(&mut connection, &app, &["orders"]).await.unwrap()
    });
    let found: Vec<_> = incoming.iter().map(|key| (key.table.as_str(), key.on_delete)).collect();
    assert_eq!(
        found,
        [("items", DeleteRule::Restrict), ("shipments", DeleteRule::Restrict), ("re views", DeleteRule::SetNull)]
    );

    assert!(!report.to_string().contains("DROP"), "{report}");
    w.source.sql(&format!("DROP DATABASE `{other}`"));
    assert_finds(&w, "archive", &[]);
}

#[test]
fn a_relation_under_the_wrong_parent_or_on_the_wrong_column_is_refused() {
    let mut w = World::shop(3);
    let (items, shipments) = (relation("items", "order_id", []), relation("shipments", "order_id", []));
    w.job("orders", "id = 1", [items, shipments, relation("parcels", "shipment_id", [])]);
    assert_finds(&w, "copy-only", &["wrong-parent", "undeclared-relation?"]);

    w.job("shipments", "id = 1", [relation("parcels", "shipment_id", []).with("references", "order_id")]);
    assert_finds(&w, "purge", &["wrong-columns", "undeclared-relation", "shared-reference?"]);

    w.job("shipments", "id = 1", [relation("parcels", "shipmen_id", [])]);
    assert_finds(&w, "purge", &["unknown-column", "undeclared-relation"]);
    w.run("validate").assert_says("Did you mean shipment_id?");
}

#[test]
fn tables_that_share_a_key_may_stand_in_for_each_other() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY);
         CREATE TABLE profiles (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES users (id));
         CREATE TABLE photos (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id))",
    );
    w.job("profiles", "id = 1", [relation("photos", "user_id", [])]);
    assert_finds(&w, "archive", &[]);
    w.job(
        "users",
        "id = 1",
        [
            relation("photos", "user_id", []).with("action", "block"),
            relation("profiles", "id", [relation("photos", "user_id", [])]),
        ],
    );
    assert_finds(&w, "archive", &[]);
}

#[test]
fn a_relation_without_a_constraint_needs_an_index_and_types_that_compare_exactly() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE posts (id INT PRIMARY KEY, slug VARCHAR(9) COLLATE utf8mb4_bin NOT NULL UNIQUE);
         CREATE TABLE c (id INT PRIMARY KEY, wide BIGINT UNSIGNED, text VARCHAR(9), bare INT, kind ENUM('post', 'page'),
           owner INT, slug VARCHAR(9) COLLATE utf8mb4_general_ci, KEY (wide), KEY (text), KEY (kind, owner), KEY (slug))",
    );
    let link = |column| relation("c", column, []);
    for (relation, expected) in [
        (link("wide"), &[][..]),
        (link("owner").with("match", json!({"kind": "post"})), &[]),
        (link("owner").with("match", json!({"kind": "posts"})), &["relation-types"]),
        (link("text"), &["relation-types"]),
        (link("slug").with("references", "slug"), &["relation-types"]),
        (link("owner"), &["missing-index"]),
    ] {
        w.job("posts", "id = 1", [relation]);
        assert_finds(&w, "archive", expected);
    }
    w.job("posts", "id = 1", [link("bare")]);
    paste_remedies(&w, &assert_finds(&w, "copy-only", &["missing-index?"]));
    assert_finds(&w, "archive", &[]);
    assert_finds(&w, "restore", &["missing-index"]);
}

#[test]
fn a_one_to_one_with_two_children_is_pointed_out() {
    let mut w = World::shop(3);
    w.config["jobs"]["job"]["relations"][0]["dependency_type"] = json!("1-1");
    assert_finds(&w, "archive", &["not-one-to-one?"]);
}

#[test]
fn the_archives_constraints_matter_only_where_they_are_enforced() {
    let mut w = World::shop(3);
    w.job("items", "id = 1", []);
    assert_finds(&w, "archive", &[]);
    w.config["safety"] = json!({"disable_foreign_key_checks": false});
    assert_finds(&w, "archive", &["archive-constraint?"]);
}

#[test]
fn a_constraint_from_a_table_that_no_job_can_name_gets_no_line_to_paste() {
    let mut w = World::new();
    w.create("CREATE TABLE posts (id INT PRIMARY KEY)");
    w.source.load("CREATE TABLE `old-votes` (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES posts (id))");
    w.job("posts", "1=1", []);
    let refused = w.run("validate");
    assert!(!refused.assert_code(3).assert_says("cannot name `old-votes`").output().contains("table: old-votes"));
}
