use crate::harness::*;

/// Posts 1 to 200 and more tables. The jobs take the odd posts.
pub fn posts(tables: &str, data: &str) -> World {
    let mut w = World::new();
    w.create(&format!("CREATE TABLE posts (id INT PRIMARY KEY, slug VARCHAR(9) UNIQUE); {tables}"));
    w.source
        .load(&format!("INSERT INTO posts SELECT n, IF(n = 5, NULL, CONCAT('p', n)) FROM {}; {data}", numbers(200)));
    w
}

#[test]
fn a_join_table_with_a_composite_key_goes_with_its_parent() {
    let mut w = posts(
        "CREATE TABLE tags (tag VARCHAR(9), post_id INT, PRIMARY KEY (tag, post_id), FOREIGN KEY (post_id) REFERENCES posts (id))",
        &format!("INSERT INTO tags SELECT CONCAT('t', n DIV 200), 1 + n % 200 FROM {}", numbers(600)),
    );
    w.job("posts", "id % 2", [relation("tags", "post_id", []).with("primary_key", ["tag", "post_id"])]);
    w.expect(&[("posts", "id % 2"), ("tags", "post_id % 2")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_row_under_two_parents_goes_once_though_two_workers_reach_it() {
    for (command, judge) in [
        ("archive", World::assert_moved as fn(&World, &Outcome)),
        ("copy-only", World::assert_copied),
        ("purge", World::assert_purged),
    ] {
        let mut w = posts(
            "CREATE TABLE comments (id INT PRIMARY KEY, post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id));
             CREATE TABLE votes (id INT PRIMARY KEY, post_id INT, comment_id INT,
               FOREIGN KEY (post_id) REFERENCES posts (id), FOREIGN KEY (comment_id) REFERENCES comments (id))",
            &format!(
                "INSERT INTO comments SELECT id, id FROM posts; INSERT INTO votes
                 SELECT n, IF(n % 5 = 0, NULL, 1 + n % 200), IF(n % 5 = 1, NULL, 1 + (n + n % 7 * 13) % 200) FROM {}",
                numbers(900)
            ),
        );
        let comments = relation("comments", "post_id", [relation("votes", "comment_id", [])]);
        w.job("posts", "id % 2", [relation("votes", "post_id", []), comments]);
        w.config["processing"] = json!({"batch_size": 10, "workers": 4, "sleep_seconds": 0});
        w.expect(&[("posts", "id % 2"), ("comments", "post_id % 2"), ("votes", "post_id % 2 OR comment_id % 2")]);
        judge(&w, &w.run(command));
    }
}

#[test]
fn references_follows_another_column_of_the_parent_and_null_links_nothing() {
    let mut w = posts(
        "CREATE TABLE links (id INT PRIMARY KEY, slug VARCHAR(9), FOREIGN KEY (slug) REFERENCES posts (slug))",
        "INSERT INTO links SELECT id, slug FROM posts",
    );
    w.job("posts", "id % 2", [relation("links", "slug", []).with("references", "slug")]);
    w.expect(&[("posts", "id % 2"), ("links", "id % 2 AND id <> 5")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn match_takes_only_the_rows_of_a_polymorphic_link_that_name_the_parent() {
    let mut w = posts(
        "CREATE TABLE files (id INT PRIMARY KEY, owner_type VARCHAR(20), kind ENUM('2', '1'), owner_id INT, KEY (owner_type, owner_id))",
        &format!(
            r"INSERT INTO files SELECT n, ELT(1 + n % 3, 'App\\Post', 'User', NULL), IF(n % 5, '1', '2'), 1 + n % 200 FROM {}",
            numbers(600)
        ),
    );
    let files = relation("files", "owner_id", []).with("match", json!({"owner_type": r"App\Post", "kind": "1"}));
    w.job("posts", "id % 2", [files]);
    w.expect(&[("posts", "id % 2"), ("files", "owner_id % 2 AND id % 3 = 0 AND id % 5")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_link_may_be_of_a_wider_type_than_the_key_or_be_the_key_itself() {
    let mut w = posts(
        "CREATE TABLE bodies (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES posts (id));
         CREATE TABLE hits (id INT PRIMARY KEY, post_id BIGINT UNSIGNED, KEY (post_id))",
        "INSERT INTO bodies SELECT id FROM posts; INSERT INTO hits SELECT id, id FROM posts",
    );
    w.job(
        "posts",
        "id % 2",
        [relation("bodies", "id", []).with("dependency_type", "1-1"), relation("hits", "post_id", [])],
    );
    w.expect(&[("posts", "id % 2"), ("bodies", "id % 2"), ("hits", "id % 2")]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn no_rule_for_on_delete_changes_what_arrives() {
    for rule in ["CASCADE", "SET NULL"] {
        let w = World::new().with_shop(90, rule);
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn one_very_large_family_moves_among_small_ones() {
    let mut w = posts(
        "CREATE TABLE views (id INT PRIMARY KEY, post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id))",
        &format!("INSERT INTO views SELECT n, IF(n % 100, 7, 8) FROM {}", numbers(70_000)),
    );
    w.job("posts", "id % 2", [relation("views", "post_id", [])]);
    w.config["processing"] = json!({});
    w.run("archive").assert_ok();
    let totals = "SELECT COUNT(*), SUM(id), SUM(post_id) FROM views";
    assert_eq!(w.source.sql(totals), [["700", "24535000", "5600"]]);
    assert_eq!(w.destination.sql(totals), [["69300", "2425500000", "485100"]]);
}

#[test]
fn match_cannot_leave_rows_to_a_cascade() {
    let mut w = posts(
        "CREATE TABLE files (id INT PRIMARY KEY, kind CHAR(1), post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE CASCADE)",
        "INSERT INTO files VALUES (1, 'a', 1), (2, 'b', 1)",
    );
    w.job("posts", "id % 2", [relation("files", "post_id", []).with("match", json!({"kind": "a"}))]);
    w.expect_everything();
    w.assert_refused(&w.run("archive --skip-validate-preflight"), 3, &["files"]);
}
