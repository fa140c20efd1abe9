# Stands in for chrislusf/seaweedfs, which also runs `weed` and has BusyBox's wget.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends busybox \
    && ln -s /bin/busybox /usr/local/bin/wget
COPY weed /usr/local/bin/
ENTRYPOINT ["weed"]
