use itertools::Itertools;
use rowferry::config::Config;
use rowferry::graph::Graph;

use crate::harness::*;

fn schema(source: &str) -> World {
    let mut w = World::new();
    w.create_each(source, "DO 1");
    w.config.as_object_mut().unwrap().remove("jobs");
    w
}

fn draft(w: &World, root: &str, filter: &str) -> Outcome {
    w.run_args(&["suggest", "--job", "job", "--root", root, "--where", filter])
}

/// Puts the draft into the config, runs `prepare` and `validate` on it, and returns its relations.
#[track_caller]
fn adopt(w: &mut World, yaml: &str) -> Vec<String> {
    w.config["jobs"] = serde_yaml::from_str::<Value>(yaml).unwrap()["jobs"].take();
    w.run("prepare --apply").assert_ok();
    w.run("validate").assert_ok();
    let graph = Graph::new(Config::load(&w.write_config()).unwrap().job("job").unwrap());
    graph.edges.iter().map(|edge| format!("{} {}", edge.action, graph.describe(edge))).sorted().collect()
}

#[test]
fn what_a_row_owns_moves_and_what_only_mentions_it_blocks() {
    let key = |column: &str, parent: &str, rule: &str| {
        format!("FOREIGN KEY ({column}) REFERENCES {parent} (id) ON DELETE {rule}")
    };
    let table = |name: &str, columns: &str, keys: &[String]| {
        format!("CREATE TABLE {name} (id INT PRIMARY KEY, {columns}, {})", keys.join(", "))
    };
    let mut w = schema(
        &[
            "CREATE TABLE boards (id INT PRIMARY KEY)".to_owned(),
            table("devices", "model_id INT", &[key("model_id", "devices", "CASCADE")]),
            table(
                "probes",
                "device_id INT NOT NULL, copy_of INT",
                &[key("device_id", "devices", "CASCADE"), key("copy_of", "probes", "CASCADE")],
            ),
            table(
                "readings",
                "probe_id INT, device_id INT",
                &[key("probe_id", "probes", "RESTRICT"), key("device_id", "devices", "RESTRICT")],
            ),
            table("invoices", "device_id INT", &[key("device_id", "devices", "SET NULL")]),
            table(
                "pairings",
                "device_id INT NOT NULL, peer_id INT NOT NULL",
                &[key("device_id", "devices", "CASCADE"), key("peer_id", "devices", "CASCADE")],
            ),
            table(
                "cables",
                "from_id INT NOT NULL, to_id INT NOT NULL",
                &[key("from_id", "devices", "RESTRICT"), key("to_id", "devices", "RESTRICT")],
            ),
            table(
                "tiles",
                "board_id INT NOT NULL, device_id INT",
                &[key("board_id", "boards", "CASCADE"), key("device_id", "devices", "CASCADE")],
            ),
            table(
                "board_items",
                "board_id INT NOT NULL, device_id INT NOT NULL",
                &[key("board_id", "boards", "RESTRICT"), key("device_id", "devices", "RESTRICT")],
            ),
            format!(
                "CREATE TABLE logs (device_id INT, probe_id INT, {}, {})",
                key("device_id", "devices", "CASCADE"),
                key("probe_id", "probes", "CASCADE")
            ),
        ]
        .join("; "),
    );
    let run = draft(&w, "devices", "id < 9 # it's \"old\"");
    run.assert_ok().assert_says("outlive").assert_says("logs has no key");
    assert_eq!(
        adopt(&mut w, &run.stdout),
        [
            "block board_items.device_id → devices",
            "block cables.from_id → devices",
            "block cables.to_id → devices",
            "block devices.model_id → devices",
            "block invoices.device_id → devices",
            "block logs.device_id → devices",
            "block logs.probe_id → probes",
            "block pairings.peer_id → devices",
            "block probes.copy_of → probes",
            "block tiles.device_id → devices",
            "move pairings.device_id → devices",
            "move probes.device_id → devices",
            "move readings.device_id → devices",
            "move readings.probe_id → probes",
        ]
    );
    // A table without a key can still be used with `action: block`.
    w.source.sql("INSERT INTO devices VALUES (1, NULL), (2, NULL); INSERT INTO logs (device_id) VALUES (2), (2)");
    w.run("dry-run").assert_ok();
    w.run("archive").assert_ok().assert_says("logs.device_id");
    assert_eq!(w.destination.column("SELECT id FROM devices"), ["1"]);
    assert_eq!(w.source.count("logs"), 2);
}

#[test]
fn composite_keys_other_referenced_columns_and_names_that_yaml_knows_are_written_out() {
    let mut w = schema(
        "CREATE TABLE `null` (a INT, `no` INT, code CHAR(3) NOT NULL UNIQUE, PRIMARY KEY (a, `no`));
         CREATE TABLE `2nd` (`true` INT NOT NULL UNIQUE, a INT NOT NULL, `no` INT NOT NULL,
           FOREIGN KEY (a, `no`) REFERENCES `null` (a, `no`));
         CREATE TABLE labels (code CHAR(3) PRIMARY KEY, FOREIGN KEY (code) REFERENCES `null` (code))",
    );
    let run = draft(&w, "null", "a < 9");
    run.assert_ok().assert_says("references: code, dependency_type: \"1-1\"");
    assert_eq!(adopt(&mut w, &run.stdout), ["move 2nd(a, no) → null", "move labels.code → null"]);
}

#[test]
fn without_constraints_likely_relations_are_offered_commented_out() {
    let child =
        |name: &str, column: &str| format!("CREATE TABLE app_{name} (id INT PRIMARY KEY, {column}, KEY (post_id))");
    let mut w = schema(&format!(
        "CREATE TABLE app_posts (id INT PRIMARY KEY); {}; {}; {}; {} ENGINE = MyISAM;
         CREATE TABLE app_votes (id INT PRIMARY KEY, voted_comment_id BIGINT, KEY (voted_comment_id));
         CREATE TABLE app_post_texts (post_id INT PRIMARY KEY);
         CREATE TABLE app_files (id INT PRIMARY KEY, owner_type VARCHAR(20), owner_id INT, KEY (owner_type, owner_id));
         INSERT INTO app_posts VALUES (1), (2); INSERT INTO app_comments VALUES (1, 0), (2, 1), (3, 2), (4, 77);
         INSERT INTO app_strangers VALUES (1, 50), (2, 51), (3, 1);
         INSERT INTO app_files VALUES (1, 'App\\\\Post', 1), (2, 'App\\\\User', 9)",
        child("comments", "post_id INT"),
        child("strangers", "post_id INT"),
        child("mail", "post_id VARCHAR(9)"),
        child("cache", "post_id INT"),
    ));
    let run = draft(&w, "app_posts", "id < 9");
    run.assert_ok().assert_says("2 of 3 sampled values found").assert_says("app_cache is a MyISAM table");
    assert!(adopt(&mut w, &run.stdout).is_empty());

    let is_relation = |line: &&str| !line.contains("may refer") && !line.contains("No constraint");
    let uncommented = run.stdout.lines().filter(is_relation).map(|line| {
        let (relation, _remark) =
            line.rsplit_once("  # ").filter(|(start, _)| start.contains("table")).unwrap_or((line, ""));
        relation.replace("# ", "")
    });
    assert_eq!(
        adopt(&mut w, &uncommented.collect_vec().join("\n")),
        [
            "move app_comments.post_id → app_posts",
            "move app_files.owner_id → app_posts",
            "move app_post_texts.post_id → app_posts",
            "move app_votes.voted_comment_id → app_comments",
        ]
    );
    assert_eq!(w.config["jobs"]["job"]["relations"][1]["match"], json!({"owner_type": "App\\Post"}));
}

#[test]
fn a_request_that_cannot_become_a_job_says_why() {
    let w = schema("CREATE TABLE orders (id INT PRIMARY KEY); CREATE TABLE heap (n INT)");
    draft(&w, "order", "1=1").assert_code(2).assert_says("did you mean orders?");
    draft(&w, "heap", "1=1").assert_code(2).assert_says("no key");
    draft(&w, "orders", "nonsense = 1").assert_code(2).assert_says("nonsense");
    draft(&w, "orders", "1) OR (1").assert_code(2).assert_says("where");
}
