jobs:
  huge:
    root_table: videos
    primary_key: id
    where: "uploaded_at < '2020-01-01'"
