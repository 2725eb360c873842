jobs:
  sparse:
    root_table: requests
    primary_key: id
    where: "status = 410"
