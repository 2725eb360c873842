FROM rust:1-trixie AS build
WORKDIR /rowferry
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:trixie-slim
# Schedules and windows name time zones, and webhooks need authorities.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --no-create-home rowferry
COPY --from=build /out/bin/rowferry /usr/local/bin/rowferry
COPY LICENSE NOTICE.md /usr/share/doc/rowferry/
USER rowferry
# Mount the config here, as archiver.yaml.
WORKDIR /etc/rowferry
EXPOSE 8080
ENTRYPOINT ["rowferry"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
