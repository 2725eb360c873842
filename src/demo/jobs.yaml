# These settings are deliberately slow, so that you can watch a run.
processing:
  batch_size: 100
  sleep_seconds: 0.4

jobs:
  # Nested relations. shipment_items has two parents, and an order that has a dispute is skipped.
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

  # A table that refers to itself: a message refers to the message that it answers.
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

  # A table with a composite primary key, archived on a schedule.
  old_stock_counts:
    root_table: stock_counts
    primary_key: [counted_on, product_id]
    where: "counted_on < CURDATE() - INTERVAL 90 DAY"
    schedule: {cron: "0 3 * * *", time_zone: UTC, mode: archive}
    processing:
      batch_size: 500

  # These rows are not worth archiving, so they are purged, which requires an approved plan.
  expired_sessions:
    root_table: sessions
    primary_key: token
    where: "expires_at < NOW() - INTERVAL 30 DAY"
    relations:
      - {table: page_views, primary_key: id, foreign_key: session_token}
