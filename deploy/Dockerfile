# From the repository's root: docker build -f deploy/Dockerfile -t reprise:0.1.0 .
FROM rust:1.95.0-slim-bookworm AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential libssl-dev pkg-config protobuf-compiler
WORKDIR /src
COPY rust-toolchain.toml ./
# With no name, rustup installs what rust-toolchain.toml lists.
RUN rustup toolchain install --no-self-update
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path host --root /out

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libssl3 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /var/lib/reprise reprise
COPY --from=build /out/bin/reprise /usr/local/bin/reprise
COPY LICENSE /usr/local/share/doc/reprise/LICENSE
# A number, so that Kubernetes can tell that it is not root. Compiled plugins are cached in its home.
USER 10001
# Mount or copy pipelines.toml and the plugins here.
WORKDIR /etc/reprise
EXPOSE 9464
ENTRYPOINT ["reprise"]
CMD ["run"]
