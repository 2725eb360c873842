//! A steady application on the rows that stay: it reads, updates and inserts 200 times a second, whatever else happens.

use std::time::Duration;

use anyhow::{Result, bail};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowferry::demo::Server;
use rowferry::mysql::{execute, query};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::workload::Workload;

const CLIENTS: u32 = 4;
const INTERVAL: Duration = Duration::from_millis(20);

pub struct Application {
    stop: CancellationToken,
    clients: JoinSet<Result<Vec<f64>>>,
}

impl Application {
    pub async fn start(server: &Server, workload: Workload) -> Result<Self> {
        let endpoint = server.admin().with_database("app");
        // Every other row that it touches lies next to rows that go.
        let (neighbours, young) = match workload.name {
            "shop" => (
                "SELECT id FROM orders WHERE status = 'open' AND created_at < '2020-01-01'",
                workload.roots / 2 + 1..workload.roots,
            ),
            "flat" => (
                "SELECT id FROM events WHERE seen_at >= '2020-01-01' ORDER BY id LIMIT 8",
                workload.roots / 2 + 9..workload.roots,
            ),
            other => bail!("there is no application for {other}"),
        };
        let neighbours = query(&mut endpoint.connect().await?, neighbours).await?;
        let neighbours: Vec<u64> = neighbours.iter().map(|row| row.parse(0)).collect::<Result<_, _>>()?;
        let (stop, mut clients) = (CancellationToken::new(), JoinSet::new());
        for client in 0..CLIENTS {
            // Each has rows of its own, so that every lock wait is the archiver's doing.
            let is_own = move |id: &u64| id % u64::from(CLIENTS) == u64::from(client);
            let own =
                [neighbours.iter().copied().filter(is_own).collect::<Vec<_>>(), young.clone().filter(is_own).collect()];
            let (mut connection, stop) = (endpoint.connect().await?, stop.clone());
            clients.spawn(async move {
                let (mut random, mut latencies) = (SmallRng::seed_from_u64(client.into()), Vec::new());
                let mut due = Instant::now() + INTERVAL * client / CLIENTS;
                while !stop.is_cancelled() {
                    tokio::time::sleep_until(due).await;
                    let ids = &own[random.random_range(0..2)];
                    execute(
                        &mut connection,
                        request(workload, random.random_range(0..3), ids[random.random_range(0..ids.len())]),
                    )
                    .await?;
                    // From when it was due, so that a stall counts against every request that it delays.
                    latencies.push(due.elapsed().as_secs_f64() * 1000.0);
                    due += INTERVAL;
                }
                Ok(latencies)
            });
        }
        Ok(Self { stop, clients })
    }

    /// Every request's latency, in milliseconds.
    pub async fn finish(self) -> Result<Vec<f64>> {
        self.stop.cancel();
        Ok(self.clients.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}

fn request(workload: Workload, kind: u8, id: u64) -> String {
    match (workload.name, kind) {
        ("shop", 0) => format!("SELECT * FROM orders o JOIN order_items i ON i.order_id = o.id WHERE o.id = {id}"),
        ("shop", 1) => format!("UPDATE orders SET total = total + 1 WHERE id = {id}"),
        ("shop", _) => {
            format!("INSERT INTO order_items (order_id, sku, title, quantity, price) VALUES ({id}, 'NEW', 'New', 1, 1)")
        }
        (_, 0) => format!("SELECT * FROM events WHERE id = {id}"),
        (_, 1) => format!("UPDATE events SET duration_ms = IFNULL(duration_ms, 0) + 1 WHERE id = {id}"),
        _ => "INSERT INTO events (user_id, kind, path, seen_at) VALUES (1, 'view', '/', NOW())".to_owned(),
    }
}
