# Stands in for the official postgres image: the same variables, data folder and commands.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ENV PATH=/usr/lib/postgresql/15/bin:${PATH} PGDATA=/var/lib/postgresql/data
RUN mkdir /etc/postgresql-common \
    && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql-15 \
    && install --directory --owner postgres --mode 700 ${PGDATA}
COPY --chown=postgres start-postgres.sh /
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["bash", "/start-postgres.sh"]
