//! The pool of connections to the tracking tables.

use rowferry::config::Config;
use rowferry::store::Store;

use crate::harness::*;

#[test]
fn after_a_burst_a_busy_pool_shrinks_to_max_idle_connections() {
    let mut w = World::new();
    w.destination.sql("CREATE VIEW rowferry_run AS SELECT SLEEP(0.1) AS id");
    let user = w.destination.account(&[&format!("ALL ON {}.*", w.destination.name)]);
    w.config["destination"] =
        w.destination.config().with("user", &user).with("password", &user).with("max_idle_connections", 2);
    let config = Config::load(&w.write_config()).unwrap();
    let store = block_on(async { Store::new(&config) });
    block_on(futures_util::future::try_join_all((0..10).map(|_| store.ping()))).unwrap();
    eventually("the pool has shrunk", || {
        block_on(store.ping()).unwrap();
        w.destination.count(&format!("information_schema.processlist WHERE user = '{user}'")) <= 2
    });
}
