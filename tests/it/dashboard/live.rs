//! How a live page opens, closes and reconnects its event stream.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, RwLock, mpsc};

use super::runs::slow_shop;
use crate::harness::*;

/// The overview's stream, read as far as its first snapshot.
fn watch(client: &Client) -> impl Iterator<Item = io::Result<String>> + use<> {
    let mut lines = BufReader::new(client.open("GET", "/live", String::new()).into_body().into_reader()).lines();
    assert!(lines.any(|line| line.unwrap() == "event: active"));
    lines
}

#[test]
fn a_shutdown_ends_the_streams_and_the_page_says_how_old_it_is_until_a_server_is_back() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    let mut stream = watch(&site.api("viewer"));
    site.process.signal("TERM");
    assert!(stream.all(|line| line.is_ok()), "the stream ends cleanly");
    site.process.wait().assert_ok();
    browser.wait_for("Disconnected.").wait_for(" s old").inspect("overview-disconnected");

    w.run("archive").assert_ok();
    let _again = Site::start_at(&w, site.url.trim_start_matches("http://"), &[]);
    browser.wait_for("Archived 14 rows");
    eventually("the notice goes", || !browser.text("main").contains("Disconnected."));
    assert!(!browser.take_errors().is_empty());
    drop(browser);
}

#[test]
fn a_page_whose_user_is_disabled_loses_its_stream_and_asks_to_sign_in() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    let mut stream = watch(&site.api("viewer"));
    site.command(&["user", "disable", "viewer"]).assert_ok();
    assert!(stream.all(|line| line.is_ok()));
    browser.wait_for("Sign in").take_errors();
}

#[test]
fn a_hidden_tab_gives_up_its_stream_and_a_slow_click_on_a_moving_part_still_counts() {
    let w = slow_shop();
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    let _run = w.start("archive");
    let set_hidden = |hidden: bool| {
        browser.script(&format!(
            "Object.defineProperty(document, 'hidden', {{value: {hidden}, configurable: true}});
             document.dispatchEvent(new Event('visibilitychange'))"
        ))
    };
    browser.wait_for("Run 1 of job");
    set_hidden(true);
    assert_eq!(browser.script("return stream.readyState == EventSource.CLOSED"), true);
    let frozen = browser.text("[sse-swap=active]");
    set_hidden(false);
    eventually("it moves again", || browser.text("[sse-swap=active]") != frozen);

    let an_update = "await new Promise(done => stream.addEventListener('active', done))";
    browser.press_and_hold("#active-1", || drop(browser.script(an_update))).wait_for("Throughput");
}

#[test]
fn dry_runs_give_up_their_turns_at_the_source_when_their_pages_are_closed() {
    let mut w = World::shop(3);
    let (hold, (arrival, arrivals)) = (Arc::new(RwLock::new(())), mpsc::channel());
    let _held = hold.write().unwrap();
    let hook_hold = hold.clone();
    w.proxy_source().on_statement(move |statement| {
        if statement.sql().contains("'closed'") && arrival.send(()).is_ok() {
            drop(hook_hold.read());
        }
        Verdict::Pass
    });
    let site = Site::start(&w, &["--no-executor"]);
    let operator = site.api("operator");
    let token = site.command(&["token", "add", "operator"]).stdout;
    let pages = [(); 2].map(|()| {
        let mut page = TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
        let head = format!("Host: localhost\r\nAuthorization: Bearer {}", token.trim());
        write!(page, "GET /jobs/job/preview HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        arrivals.recv().unwrap();
        page
    });
    drop(pages);
    operator.get("/api/v1/locks").assert_status(200);
}
