jobs:
  wide:
    root_table: documents
    primary_key: id
    where: "written_at < '2020-01-01'"
    relations:
      - {table: attachments, primary_key: id, foreign_key: document_id}
