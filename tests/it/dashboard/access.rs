//! Who may use which route. The routes come from the server's own table, so a new one is tried without being listed.

use itertools::Itertools;
use rowferry::accounts::Role;
use rowferry::web::{Access, Route, routes};

use crate::harness::*;

const ROLES: [Role; 4] = [Role::Viewer, Role::Operator, Role::Reviewer, Role::Admin];

/// Nothing has this name or id, so a request that is let in changes nothing.
fn address(route: &Route) -> String {
    route.path.split('/').map(|segment| if segment.starts_with('{') { "987654" } else { segment }).join("/")
}

fn send(client: &Client, route: &Route) -> Reply {
    match route.method.as_str() {
        // HEAD is used because the body of an event stream never ends.
        "GET" => Reply::read(client.open("HEAD", &address(route), String::new())),
        _ => client.submit(&address(route), &[]),
    }
}

fn paths(wanted: impl Fn(&Route) -> bool) -> Vec<&'static str> {
    routes().iter().filter(|route| wanted(route)).map(|route| route.path).sorted().dedup().collect()
}

#[test]
fn only_signing_in_static_files_and_health_are_open_and_a_viewer_changes_only_their_own_account() {
    let open = paths(|route| route.access == Access::Open);
    assert_eq!(open, ["/healthz", "/login", "/readyz", "/setup", "/static/{file}"]);

    let mut changes = paths(|route| route.access == Role::Viewer.into() && route.method == "POST");
    changes.retain(|path| !path.starts_with("/account/") && !path.ends_with("/comments"));
    assert_eq!(changes, ["/demo/account", "/logout"]);

    let for_others = paths(|route| route.access != Role::Admin.into());
    assert!(!for_others.iter().any(|path| path.contains("/users") || path.contains("unlock")), "{for_others:?}");
}

#[test]
fn every_route_lets_in_its_role_and_those_above_it_and_nobody_else() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let clients = ROLES.map(|role| (role, site.session(&role.to_string()), site.api(&role.to_string())));
    let forged = site.stranger().with("cookie", "rowferry_session=0").with("authorization", "Bearer rowferry_0");
    // Signing out ends the sessions, so it comes last.
    for route in routes().iter().sorted_by_key(|route| route.path == "/logout") {
        let Access::From(needed) = route.access else { continue };
        let name = format!("{} {}", route.method, route.path);
        for stranger in [&site.stranger(), &forged] {
            let reply = send(stranger, route);
            assert!(reply.status == 401 || reply.header("location").starts_with("/login"), "{name}: {}", reply.status);
        }
        for (role, session, token) in &clients {
            let takes_tokens = route.method == "GET" || route.path.starts_with("/api/");
            for (client, allowed) in [(token, *role >= needed && takes_tokens), (session, *role >= needed)] {
                let status = send(client, route).status;
                assert!(status != 401 && status < 500, "{name} as {role}: {status}");
                assert_eq!(status != 403, allowed, "{name} as {role}: {status}");
            }
        }
    }
}

#[test]
fn no_change_is_made_without_the_sessions_own_csrf_token_or_from_another_site() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let (admin, other) = (site.session("admin"), site.session("admin"));
    let with_token = |csrf: &str| {
        let mut client = admin.clone();
        client.csrf = csrf.to_owned();
        client
    };
    for route in routes().iter().filter(|route| route.method == "POST") {
        for foreign in [admin.with("sec-fetch-site", "same-site"), admin.with("origin", "http://example.com")] {
            send(&foreign, route).assert_status(403).assert_says("another site");
        }
        if route.access != Access::Open {
            send(&with_token(""), route).assert_status(403).assert_says("another session");
            send(&with_token(&other.csrf), route).assert_status(403);
        }
    }
    admin.with("origin", &site.url).submit("/account/tokens", &[("label", "mine")]).assert_status(200);
}

#[test]
fn answers_carry_a_strict_policy_and_an_oversized_body_is_refused() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    for path in ["/login", "/", "/api/v1/runs", "/nowhere"] {
        let policy = site.stranger().get(path).header("content-security-policy").to_owned();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}: {policy}");
    }
    let long = "x".repeat(270_000);
    site.stranger().submit("/login", &[("name", &long), ("password", "x")]).assert_status(413);
    site.api("operator").post("/api/v1/jobs/job/runs", json!({"mode": long})).assert_status(413);
}

#[test]
fn behind_a_tls_proxy_the_cookie_is_secure_and_the_public_address_is_the_sites_own() {
    let mut w = World::shop(3);
    w.config["server"] = json!({"public_url": "https://rowferry.example.com/"});
    let site = Site::start(&w, &[]);
    site.process.wait_for_output("https://rowferry.example.com/setup?token=");
    site.add_user("admin", "admin");
    let proxy =
        site.stranger().with("origin", "https://rowferry.example.com").with("x-forwarded-for", "192.0.2.9, 192.0.2.7");
    let reply = proxy.submit("/login", &[("name", "admin"), ("password", PASSWORD), ("next", "//example.com")]);
    assert_eq!(reply.assert_status(303).header("location"), "/");
    for attribute in ["Secure", "HttpOnly", "SameSite=Lax"] {
        assert!(reply.header("set-cookie").contains(attribute));
    }
    assert_eq!(w.accounts().value("SELECT label FROM rowferry_credential"), "192.0.2.7");
}
