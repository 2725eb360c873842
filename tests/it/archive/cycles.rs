use super::shapes::posts;
use crate::harness::*;

fn threads(rule: &str, data: &str) -> World {
    let mut w = posts(
        &format!(
            "CREATE TABLE comments (id INT PRIMARY KEY, post_id INT, parent_id INT,
             FOREIGN KEY (post_id) REFERENCES posts (id), FOREIGN KEY (parent_id) REFERENCES comments (id) ON DELETE {rule})"
        ),
        data,
    );
    w.job("posts", "id % 2", [relation("comments", "post_id", [relation("comments", "parent_id", [])])]);
    w
}

#[test]
fn a_table_that_refers_to_itself_goes_by_its_real_links() {
    // Some replies name their post too, and some have a lower key than their parent.
    let data = format!(
        "INSERT INTO comments SELECT IF(n DIV 200 = 2, -n, n), IF(n < 600, 1 + n % 200, NULL),
         CASE WHEN n < 200 THEN NULL WHEN n DIV 200 = 3 THEN 200 - n WHEN n > 200 THEN n - 200 END FROM {}",
        numbers(999)
    );
    for rule in ["RESTRICT", "CASCADE", "SET NULL"] {
        let mut w = threads(rule, &data);
        w.expect(&[("posts", "id % 2"), ("comments", "id % 2 = 0")]);
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_chain_deeper_than_any_cascade_goes() {
    let data = format!("INSERT INTO comments SELECT n, IF(n = 1, 1, NULL), NULLIF(n - 1, 0) FROM {}", numbers(300));
    let mut w = threads("CASCADE", &data);
    w.expect(&[("posts", "id % 2"), ("comments", "TRUE")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn rows_that_refer_to_each_other_are_held_back_by_name_and_the_rest_go() {
    for rule in ["RESTRICT", "CASCADE"] {
        let mut w = threads(rule, "INSERT INTO comments VALUES (1, 7, 2), (2, NULL, 1), (3, 9, NULL), (4, NULL, 3)");
        w.expect(&[("posts", "id % 2 AND id <> 7"), ("comments", "id > 2")]);
        let run = w.run("archive");
        w.assert_moved(&run);
        run.assert_says("cycle").assert_says("comments");
    }
}

#[test]
fn a_row_that_is_its_own_parent_does_not_stop_the_run() {
    let mut w = threads("RESTRICT", "INSERT INTO comments VALUES (1, 7, 1)");
    w.expect(&[("posts", "id % 2"), ("comments", "TRUE")]);
    w.run("archive").assert_ok();
    let (source, archive) = w.assert_unharmed();
    assert!(source.is_disjoint(&archive));
    assert_eq!(w.source.count("posts WHERE id % 2 AND id <> 7"), 0);
}

#[test]
fn a_root_takes_its_descendants_in_the_root_table_whichever_batch_they_are_in() {
    for workers in [1, 4] {
        let mut w = World::new();
        w.create(
            "CREATE TABLE folders (id INT PRIMARY KEY, parent_id INT, FOREIGN KEY (parent_id) REFERENCES folders (id))",
        );
        // Ten chains, half of which run down the keys and half up.
        w.source.load(&format!(
            "INSERT INTO folders SELECT n, IF(n % 2, IF(n > 10, n - 10, NULL), IF(n <= 190, n + 10, NULL)) FROM {}",
            numbers(200)
        ));
        w.job("folders", "id BETWEEN 51 AND 150 AND id % 10 < 8", [relation("folders", "parent_id", [])]);
        w.config["processing"] = json!({"batch_size": 5, "workers": workers, "sleep_seconds": 0});
        w.expect(&[("folders", "id % 10 < 8 AND IF(id % 2, id > 50, id <= 150)")]);
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn tables_that_refer_to_each_other_go_when_their_rows_form_no_cycle() {
    let mut w = World::new();
    w.create(
        "CREATE TABLE teams (id INT PRIMARY KEY, founder_id INT, FOREIGN KEY (founder_id) REFERENCES people (id));
         CREATE TABLE people (id INT PRIMARY KEY, team_id INT, FOREIGN KEY (team_id) REFERENCES teams (id))",
    );
    // Team 1's member founded team 2, whose member founded team 3. Team 5 was founded by its own member.
    w.source.load(
        "INSERT INTO teams VALUES (1, NULL), (2, 10), (3, 20), (4, NULL), (5, 50);
         INSERT INTO people VALUES (10, 1), (20, 2), (30, 3), (40, 4), (50, 5)",
    );
    w.job("teams", "id IN (1, 5)", [relation("people", "team_id", [relation("teams", "founder_id", [])])]);
    w.expect(&[("teams", "id < 4"), ("people", "id < 40")]);
    let run = w.run("archive");
    w.assert_moved(&run);
    run.assert_says("cycle");
}
