# One image for a whole cluster: the services, the command, Redis, Python with pyarrow, and the
# examples.
#
#   docker build -f deploy/Dockerfile -t relight:dev .
#
# To package a tree that `cmake --install build --prefix TREE` made on Debian 12 instead of
# compiling, add `--build-context installed=TREE`. Likewise, `--build-context pyarrow=FOLDER` takes
# what `pip install --target FOLDER pyarrow` made instead of downloading it.

FROM debian:12-slim AS build
COPY scripts/packages.txt /source/scripts/
RUN apt-get update \
 && awk '$1 == "build" || $1 == "python" { print $2 }' /source/scripts/packages.txt \
    | xargs apt-get install -y --no-install-recommends
COPY . /source
WORKDIR /source
RUN cmake --preset release -DRELIGHT_TESTS=OFF \
 && cmake --build build --parallel "$(nproc)" \
 && cmake --install build --prefix /installed --strip

FROM scratch AS installed
COPY --from=build /installed /

# Debian 12 has no pyarrow. Its wheel brings the Arrow libraries with it.
FROM debian:12-slim AS download
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3-pip \
 && pip install --only-binary :all: --target /pyarrow 'pyarrow==25.*'

FROM scratch AS pyarrow
COPY --from=download /pyarrow /

FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates libcpp-httplib0.11 libcurl4 libexpat1 libfmt9 libhiredis0.14 libisal2 \
      libprometheus-cpp-core1.0 libsimdjson14 libsodium23 libspdlog1.10 libssl3 libxxhash0 libzmq5 libzstd1 \
      libdw1 libsnappy1v5 python3 python3-cloudpickle redis-server tini unzip \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /tmp relight
COPY --from=installed /bin /usr/bin
COPY --from=installed /lib/python3 /usr/lib/python3
COPY --from=pyarrow / /usr/lib/python3/dist-packages
# The root is read-only in a pod, so every worker would compile the package again.
RUN python3 -m compileall -q /usr/lib/python3/dist-packages/relight
USER 10001
WORKDIR /tmp
# tini reaps the processes that tasks leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["relight", "--help"]
