# A sample shop, its archive and the dashboard, for trying Rowferry:
#
#   docker compose up --build       then open the link that the dashboard prints
#   docker compose down --volumes   removes it all

x-database: &database
  image: mysql:8.4
  command: --character-set-server=utf8mb4
  healthcheck:
    # Over TCP, which the server opens only once the sample is loaded.
    test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
    interval: 2s
    retries: 150

x-environment: &environment
  LANG: C.UTF-8
  MYSQL_RANDOM_ROOT_PASSWORD: "yes"
  MYSQL_USER: rowferry
  MYSQL_PASSWORD: &password ${SAMPLE_PASSWORD:-rowferry}

services:
  source:
    <<: *database
    environment:
      <<: *environment
      MYSQL_DATABASE: shop
    volumes:
      - ./packaging/compose/grants.sql:/docker-entrypoint-initdb.d/1-grants.sql:ro
      - ./src/demo/schema.sql:/docker-entrypoint-initdb.d/2-schema.sql:ro
      - ./src/demo/data.sql:/docker-entrypoint-initdb.d/3-data.sql:ro
    ports: ["127.0.0.1:33061:3306"]

  archive:
    <<: *database
    environment:
      <<: *environment
      MYSQL_DATABASE: archive
    volumes:
      - ./packaging/compose/grants.sql:/docker-entrypoint-initdb.d/1-grants.sql:ro
      - ./src/demo/schema.sql:/docker-entrypoint-initdb.d/2-schema.sql:ro
    ports: ["127.0.0.1:33062:3306"]

  dashboard:
    build: .
    environment:
      SAMPLE_PASSWORD: *password
    volumes:
      - ./packaging/compose/site.yaml:/sample/site.yaml:ro
      - ./src/demo/jobs.yaml:/sample/jobs.yaml:ro
    # The config is these servers with the demo's jobs.
    working_dir: /tmp
    entrypoint: [sh, -c, "cat /sample/site.yaml /sample/jobs.yaml > archiver.yaml && exec rowferry serve"]
    stop_grace_period: 1m
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      source: {condition: service_healthy}
      archive: {condition: service_healthy}
