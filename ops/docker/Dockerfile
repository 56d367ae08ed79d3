# From the repository's root: docker build -f ops/docker/Dockerfile -t cubby .
FROM debian:12-slim AS build
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends \
      cmake gcc libc6-dev ninja-build pkg-config protobuf-c-compiler protobuf-compiler \
      libabsl-dev libc-ares-dev libgrpc-dev libinih-dev libjansson-dev liblmdb-dev \
      libmicrohttpd-dev libprotobuf-c-dev libprotobuf-dev libre2-dev libssl-dev libxxhash-dev \
      libcjose-dev libcurl4-openssl-dev libelf-dev libexpat1-dev liblz4-dev libzstd-dev zlib1g-dev \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN cmake -S /source -B /build -G Ninja -DCUBBY_TESTS=OFF \
    && cmake --build /build --target cubby cubbyd cubbyctl

FROM debian:12-slim
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates libcjose0 libcurl4 libexpat1 libgrpc29 libinih1 libjansson4 liblmdb0 \
      libmicrohttpd12 libelf1 liblz4-1 libprotobuf-c1 libssl3 libxxhash0 libzstd1 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/cubby
COPY --from=build /build/bin/ /usr/local/bin/
USER 10001:10001
# The server does not start on these addresses without CUBBYD_TOKENS.
ENV CUBBYD_DIR=/var/lib/cubby CUBBYD_LISTEN=0.0.0.0:9092 CUBBYD_HTTP=0.0.0.0:9093
VOLUME /var/lib/cubby
EXPOSE 9092 9093
ENTRYPOINT ["cubbyd"]
