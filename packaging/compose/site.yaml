source: {host: source, user: rowferry, password_env: SAMPLE_PASSWORD, database: shop}
destination: {host: archive, user: rowferry, password_env: SAMPLE_PASSWORD, database: archive}
server:
  # Listen on all of the container's addresses. Compose publishes the port only on the host's loopback interface.
  listen: 0.0.0.0:8080
  public_url: http://127.0.0.1:8080

