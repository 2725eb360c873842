use super::{World, numbers, relation};

impl World {
    /// Orders 1 to `orders`, of which the job takes the closed ones: those that 3 does not divide.
    ///
    /// Order `n` has the note `note n`; the items `n0`, `n1` and `n2` (ids `10n` to `10n + 2`, each with the sku
    /// `sku ID.`); shipment `n + 1000000`; and in that the parcels `10n` and `10n + 1`. That makes seven rows a family.
    pub fn shop(orders: usize) -> Self {
        Self::new().with_shop(orders, "RESTRICT")
    }

    /// The shop in this world, with a rule for ON DELETE.
    pub fn with_shop(mut self, orders: usize, on_delete: &str) -> Self {
        let rule = format!("ON DELETE {on_delete}");
        self.create(&format!(
            "CREATE TABLE orders (id BIGINT PRIMARY KEY AUTO_INCREMENT, status VARCHAR(9), note VARCHAR(40));
             CREATE TABLE items (id BIGINT PRIMARY KEY, order_id BIGINT, sku VARCHAR(20),
               FOREIGN KEY (order_id) REFERENCES orders (id) {rule});
             CREATE TABLE shipments (id BIGINT PRIMARY KEY, order_id BIGINT,
               FOREIGN KEY (order_id) REFERENCES orders (id) {rule});
             CREATE TABLE parcels (id BIGINT PRIMARY KEY, shipment_id BIGINT,
               FOREIGN KEY (shipment_id) REFERENCES shipments (id) {rule})"
        ));
        let shipments = relation("shipments", "order_id", [relation("parcels", "shipment_id", [])]);
        self.job("orders", "status = 'closed'", [relation("items", "order_id", []), shipments]);
        self.stock_shop(orders);
        self
    }

    /// Empties the shop's tables on both sides, fills the source again, and expects its closed orders to go.
    pub fn stock_shop(&mut self, orders: usize) {
        let empty = "DELETE FROM parcels; DELETE FROM shipments; DELETE FROM items; DELETE FROM orders";
        self.destination.load(empty);
        self.source.load(&format!(
            "{empty};
             INSERT INTO orders SELECT n, IF(n % 3, 'closed', 'open'), CONCAT('note ', n) FROM {};
             INSERT INTO items SELECT id * 10 + n - 1, id, CONCAT('sku ', id * 10 + n - 1, '.') FROM orders, {};
             INSERT INTO shipments SELECT id + 1000000, id FROM orders;
             INSERT INTO parcels SELECT id * 10 + n - 1, id + 1000000 FROM orders, {}",
            numbers(orders),
            numbers(3),
            numbers(2)
        ));
        self.expect_orders("status = 'closed'");
    }

    /// Expects the families of the orders that meet `condition` now.
    pub fn expect_orders(&mut self, condition: &str) {
        let of_order = format!("order_id IN (SELECT id FROM orders WHERE {condition})");
        let of_shipment = format!("shipment_id IN (SELECT id FROM shipments WHERE {of_order})");
        self.expect(&[
            ("orders", condition),
            ("items", &of_order),
            ("shipments", &of_order),
            ("parcels", &of_shipment),
        ]);
    }
}
