# Far slower than need be, so that a run can be watched.
processing:
  batch_size: 100
  sleep_seconds: 0.4

jobs:
  # A nested tree. Two paths lead to shipment_items, and a dispute keeps its order in the source.
  old_orders:
    root_table: orders
    primary_key: id
    where: "created_at < NOW() - INTERVAL 2 YEAR AND status IN ('delivered', 'cancelled')"
    relations:
      - table: order_items
        primary_key: id
        foreign_key: order_id
        relations:
          - {table: shipment_items, primary_key: [shipment_id, order_item_id], foreign_key: order_item_id}
      - table: payments
        primary_key: id
        foreign_key: order_id
        dependency_type: 1-1
        relations:
          - {table: disputes, primary_key: id, foreign_key: payment_id, action: block}
      - table: shipments
        primary_key: id
        foreign_key: order_id
        relations:
          - {table: shipment_items, primary_key: [shipment_id, order_item_id], foreign_key: shipment_id}

  # Messages refer to the messages that they answer.
  closed_tickets:
    root_table: tickets
    primary_key: id
    where: "closed_at < NOW() - INTERVAL 1 YEAR"
    processing:
      batch_size: 50
    relations:
      - table: messages
        primary_key: id
        foreign_key: ticket_id
        relations:
          - {table: messages, primary_key: id, foreign_key: reply_to}
          - {table: attachments, primary_key: id, foreign_key: message_id}

  # A composite key, and a schedule.
  old_stock_counts:
    root_table: stock_counts
    primary_key: [counted_on, product_id]
    where: "counted_on < CURDATE() - INTERVAL 90 DAY"
    schedule: {cron: "0 3 * * *", time_zone: UTC, mode: archive}
    processing:
      batch_size: 500

  # Not worth keeping: purge it, which needs a review.
  expired_sessions:
    root_table: sessions
    primary_key: token
    where: "expires_at < NOW() - INTERVAL 30 DAY"
    relations:
      - {table: page_views, primary_key: id, foreign_key: session_token}
