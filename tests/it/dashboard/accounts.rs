use crate::harness::*;

fn sign_in(site: &Site, name: &str, password: &str) -> Reply {
    site.stranger().submit("/login", &[("name", name), ("password", password)])
}

#[test]
fn the_setup_link_makes_one_admin_however_many_use_it_at_once() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let link = site.process.wait_for_output("/setup?token=");
    let token = link.rsplit('=').next().unwrap();
    let set_up = |token: &str, name: &str, password: &str| {
        site.stranger().submit("/setup", &[("token", token), ("name", name), ("password", password)]).status
    };
    assert_eq!(set_up("guess", "admin", PASSWORD), 403);
    assert_eq!(set_up(token, "admin", "short"), 400);
    let mut statuses = std::thread::scope(|scope| {
        ["one", "two", "three"]
            .map(|name| scope.spawn(move || set_up(token, name, PASSWORD)))
            .map(|t| t.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [303, 403, 403]);
    assert_eq!(w.accounts().column("SELECT role FROM rowferry_user"), ["admin"]);

    let again = Site::start(&w, &[]);
    again.stranger().get("/healthz").assert_status(200);
    again.process.signal("TERM");
    assert!(!again.process.wait().assert_ok().output().contains("setup"));
}

#[test]
fn guesses_are_throttled_under_any_spelling_of_the_name_and_others_still_sign_in() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    site.add_user("admin", "admin");
    for name in ["admin", "Admin", "ADMIN", "admin ", "ádmin"] {
        sign_in(&site, name, "a wrong guess").assert_status(403);
    }
    sign_in(&site, "admin", PASSWORD).assert_status(429);
    sign_in(&site, "nobody", PASSWORD).assert_status(403).assert_says("name or the password is wrong");
    site.session("viewer").get("/").assert_status(200);

    w.accounts().sql("UPDATE rowferry_sign_in SET at = at - INTERVAL 6 MINUTE");
    sign_in(&site, "admin", PASSWORD).assert_status(303);
}

#[test]
fn sessions_and_tokens_end_when_revoked_expired_or_their_user_is_disabled() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let is_live = |client: &Client| client.get("/api/v1/me").status == 200;

    let signed_out = site.session("viewer");
    signed_out.submit("/logout", &[]).assert_status(303);
    let idle = site.session("viewer");
    w.accounts().sql("UPDATE rowferry_credential SET used_at = used_at - INTERVAL 13 HOUR");
    let revoked = site.api("viewer");
    let id = site.command(&["token", "list", "--json"]).json()["tokens"][0]["id"].to_string();
    site.session("operator").submit(&format!("/account/credentials/{id}/revoke"), &[]).assert_status(404);
    assert!(is_live(&revoked));
    site.command(&["token", "revoke", &id]).assert_ok();
    assert!(![signed_out, idle, revoked].iter().any(is_live));

    let (session, token) = (site.session("viewer"), site.api("viewer"));
    site.command(&["user", "set-password", "viewer", "--password-stdin"]).assert_ok();
    assert!(!is_live(&session) && is_live(&token));
    site.command(&["user", "set-role", "viewer", "reviewer"]).assert_ok();
    assert_eq!(token.get("/api/v1/me").json()["role"], "reviewer");
    site.command(&["user", "disable", "viewer"]).assert_ok();
    sign_in(&site, "viewer", PASSWORD).assert_status(403);
    site.command(&["user", "enable", "viewer"]).assert_ok();
    assert!(!is_live(&token));
}

#[test]
fn the_user_command_refuses_what_cannot_be_and_keeps_no_secret() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    site.add_user("admin", "admin");
    for (words, refusal) in [
        ("user add Admin --password-stdin", "already a user"),
        ("user add <b> --password-stdin", "is not a valid user name"),
        ("user add other", "--password-stdin"),
        ("user set-role admin viewer", "only admin"),
        ("user disable admin", "only admin"),
        ("token add nobody", "no user named nobody"),
    ] {
        site.command(&words.split(' ').collect::<Vec<_>>()).assert_code(2).assert_says(refusal);
    }
    let token = site.command(&["token", "add", "admin", "--days", "1"]).stdout;
    assert!(token.starts_with("rowferry_") && token.split_whitespace().count() == 1, "{token}");
    let mut kept = w.accounts().sql("SELECT * FROM rowferry_user; SELECT * FROM rowferry_credential");
    kept.extend(w.destination.sql("SELECT * FROM rowferry_audit_log"));
    let kept = kept.concat().concat();
    assert!(kept.contains("$argon2id$") && !kept.contains(PASSWORD) && !kept.contains(&token.trim()[9..]));
    assert_eq!(w.destination.column("SELECT action FROM rowferry_audit_log ORDER BY id"), ["user.add", "token.add"]);
}

#[test]
fn a_reader_of_the_archive_cannot_read_accounts_unless_the_config_puts_them_there() {
    let mut w = World::shop(3);
    let hashes = |w: &World| w.destination.dump().matches("$argon2").count();
    w.config["destination"]["accounts_schema"] = json!(w.destination.name);
    Site::start(&w, &[]).api("operator");
    assert_eq!(hashes(&w), 1);

    w.config["destination"] = w.destination.config();
    let site = Site::start(&w, &[]);
    assert_eq!((hashes(&w), w.destination.count("rowferry_credential")), (0, 0));
    site.stranger().submit("/login", &[("name", "operator"), ("password", PASSWORD)]).assert_status(303);
    let analyst = w.destination.account(&[&format!("SELECT ON `{}%`.*", w.destination.name)]);
    w.config["destination"] = w.destination.config().with("user", &analyst).with("password", &analyst);
    w.run_args(&["user", "list"])
        .assert_code(1)
        .assert_says(&format!("ON `{}`.* TO", w.accounts().name.replace('_', r"\_")));
}
