jobs:
  graph:
    root_table: accounts
    primary_key: id
    where: "closed_on < '2020-01-01'"
    relations:
      - table: part_1
        primary_key: id
        foreign_key: parent_id
        relations:
          - table: part_1_1
            primary_key: id
            foreign_key: parent_id
            relations:
              - {table: part_1_1_1, primary_key: id, foreign_key: parent_id}
          - {table: part_1_2, primary_key: id, foreign_key: parent_id}
          - {table: part_1_3, primary_key: id, foreign_key: parent_id}
          - {table: part_1_4, primary_key: id, foreign_key: parent_id}
      - table: part_2
        primary_key: id
        foreign_key: parent_id
        relations:
          - table: part_2_1
            primary_key: id
            foreign_key: parent_id
            relations:
              - {table: part_2_1_1, primary_key: id, foreign_key: parent_id}
          - {table: part_2_2, primary_key: id, foreign_key: parent_id}
          - {table: part_2_3, primary_key: id, foreign_key: parent_id}
          - {table: part_2_4, primary_key: id, foreign_key: parent_id}
      - table: part_3
        primary_key: id
        foreign_key: parent_id
        relations:
          - table: part_3_1
            primary_key: id
            foreign_key: parent_id
            relations:
              - {table: part_3_1_1, primary_key: id, foreign_key: parent_id}
          - {table: part_3_2, primary_key: id, foreign_key: parent_id}
          - {table: part_3_3, primary_key: id, foreign_key: parent_id}
          - {table: part_3_4, primary_key: id, foreign_key: parent_id}
      - table: part_4
        primary_key: id
        foreign_key: parent_id
        relations:
          - table: part_4_1
            primary_key: id
            foreign_key: parent_id
            relations:
              - {table: part_4_1_1, primary_key: id, foreign_key: parent_id}
          - {table: part_4_2, primary_key: id, foreign_key: parent_id}
          - {table: part_4_3, primary_key: id, foreign_key: parent_id}
          - {table: part_4_4, primary_key: id, foreign_key: parent_id}
      - table: part_5
        primary_key: id
        foreign_key: parent_id
        relations:
          - {table: part_5_1, primary_key: id, foreign_key: parent_id}
          - {table: part_5_2, primary_key: id, foreign_key: parent_id}
          - {table: part_5_3, primary_key: id, foreign_key: parent_id}
          - {table: part_5_4, primary_key: id, foreign_key: parent_id}
