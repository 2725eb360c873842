jobs:
  skewed:
    root_table: threads
    primary_key: id
    where: "closed_at < '2020-01-01'"
    relations:
      - {table: messages, primary_key: id, foreign_key: thread_id}
