//! How much 200 open pages slow the run that they watch, with the executor in the same process as the pages.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::harness::*;
use crate::shop;

const PAGES: usize = 200;
const ORDERS: usize = 60_000;
const ROUNDS: usize = 8;

pub fn measure() {
    let mut w = shop(3);
    w.config["processing"] = json!({"sentinel_file": "hold"});
    let site = Site::start(&w, &[]);
    let api = site.api("operator");
    let token = site.command(&["token", "add", "operator"]).stdout;

    let mut seconds = [Vec::new(), Vec::new()];
    // Without, with, with, without: a drift of the machine falls on both alike.
    for is_watched in (0..2 * ROUNDS).map(|trial| matches!(trial % 4, 1 | 2)) {
        stock(&w);
        let sentinel = w.folder.path().join("hold");
        std::fs::write(&sentinel, "").unwrap();
        let id = api.post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).assert_status(201).json()["id"].clone();
        api.wait_for_state(&format!("/api/v1/runs/{id}"), "running");
        let request = format!(
            "GET /runs/{id}/live HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nConnection: close\r\n\r\n",
            token.trim()
        );
        let pages = block_on(open(&site.url, &request, if is_watched { PAGES } else { 0 }));
        std::fs::remove_file(sentinel).unwrap();
        let mut session = w.destination.session();
        eventually("the run ends", || {
            session.sql(&format!("SELECT state FROM rowferry_run WHERE id = {id}")) == [["done"]]
        });
        assert!(block_on(pages.join_all()).iter().all(|&updates| updates > 3), "a page was not kept up to date");
        let took = w.destination.value(&format!(
            "SELECT TIMESTAMPDIFF(MICROSECOND, MIN(created_at), MAX(completed_at)) / 1e6 FROM rowferry_batch WHERE run_id = {id}"
        ));
        seconds[usize::from(is_watched)].push(took.parse::<f64>().unwrap());
    }
    println!("seconds with no page: {:.2?}\nwith {PAGES} pages: {:.2?}", seconds[0], seconds[1]);
    let [alone, watched] = seconds.map(|times| times.iter().sum::<f64>() / ROUNDS as f64);
    println!("means {alone:.2} s and {watched:.2} s: {:+.1}%", 100.0 * (watched / alone - 1.0));
}

/// Opens the streams that so many pages would. Each task reads its stream to the end, and counts the updates.
async fn open(url: &str, request: &str, count: usize) -> JoinSet<usize> {
    let mut pages = JoinSet::new();
    for _ in 0..count {
        let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_u8().await.unwrap();
        pages.spawn(async move {
            let mut events = Vec::new();
            stream.read_to_end(&mut events).await.unwrap();
            String::from_utf8_lossy(&events).matches("event: progress").count()
        });
    }
    pages
}

/// Seven rows for each order, and all of them are to go.
fn stock(w: &World) {
    let empty = "TRUNCATE parcels; TRUNCATE shipments; TRUNCATE items; TRUNCATE orders";
    w.destination.load(empty);
    w.source.load(&format!(
        "{empty}; INSERT INTO orders SELECT n, 'closed', CONCAT('note ', n) FROM {} ORDER BY n;
         INSERT INTO items SELECT id * 10 + n, id, CONCAT('sku ', id) FROM orders, {} ORDER BY 1;
         INSERT INTO shipments SELECT id, id FROM orders;
         INSERT INTO parcels SELECT id * 10 + n, id FROM orders, {} ORDER BY 1;
         ANALYZE TABLE orders, items, shipments, parcels",
        numbers(ORDERS),
        numbers(3),
        numbers(2)
    ));
}
