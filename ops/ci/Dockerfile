# Builds a CMake project through Cubby, with a store that BuildKit keeps from one build to the next.
# Put this file and a release archive, as cubby.tar.gz, into the project's top folder. Then:
#   docker build --build-arg BASE=IMAGE [--secret id=cubby,src=FILE] .
# IMAGE has the compilers, CMake and Ninja. FILE is a config file that names a server and a token.
#
# On a fresh builder, a pack can stand in for the store. This starts from DIR/cubby.pack if there is
# one, and replaces it:
#   docker build --build-arg BASE=IMAGE --build-context old-pack=DIR --target pack --output DIR .
ARG BASE

# It is empty, unless --build-context replaces it.
FROM scratch AS old-pack

# hadolint ignore=DL3006
FROM ${BASE} AS build

RUN --mount=type=bind,source=cubby.tar.gz,target=/mnt/cubby.tar.gz \
    mkdir -p /opt/cubby \
    && tar -xzf /mnt/cubby.tar.gz -C /opt/cubby --strip-components=1 --no-same-owner
ENV PATH=/opt/cubby/bin:$PATH \
    CUBBY_DIR=/var/cache/cubby \
    CUBBY_PATHS=relative \
    CMAKE_C_COMPILER_LAUNCHER=cubby \
    CMAKE_CXX_COMPILER_LAUNCHER=cubby \
    CMAKE_CUDA_COMPILER_LAUNCHER=cubby \
    CMAKE_HIP_COMPILER_LAUNCHER=cubby

WORKDIR /usr/src/project
COPY . .

# The daemon is killed when its RUN ends. So the same RUN stops it, and holds the store alone.
RUN --mount=type=cache,id=cubby,target=/var/cache/cubby,sharing=locked \
    --mount=type=secret,id=cubby,target=/etc/cubby/config \
    --mount=type=bind,from=old-pack,target=/mnt/pack \
    trap 'cubby stop --timeout 5min; cubby stats; cubby summary; cubby stop --timeout 0' EXIT \
    && cubby stats --zero >/dev/null \
    && cubby start \
    && { [ ! -e /mnt/pack/cubby.pack ] || cubby import /mnt/pack/cubby.pack || true; } \
    && cmake -B build -G Ninja \
    && cmake --build build

# A stage of its own keeps the pack out of the image.
FROM build AS export
RUN --mount=type=cache,id=cubby,target=/var/cache/cubby,sharing=locked \
    --mount=type=secret,id=cubby,target=/etc/cubby/config \
    trap 'cubby stop' EXIT \
    && cubby export /opt/cubby.pack --used

FROM scratch AS pack
COPY --from=export /opt/cubby.pack /

# The last stage is the default target.
FROM build
