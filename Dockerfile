# One image for Airflow and for Spark's master and workers, so that all share one Python.
ARG BASE_IMAGE=debian:bookworm
FROM ${BASE_IMAGE}

ENV AIRFLOW_HOME=/opt/airflow \
    LANG=C.UTF-8 \
    PATH=/opt/venv/bin:${PATH} \
    SPARK_HOME=/opt/venv/lib/python3.11/site-packages/pyspark \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
WORKDIR /opt/leanset

# curl is for the health checks, libgomp1 for LightGBM, and procps for Spark's scripts.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl libgomp1 openjdk-17-jre-headless procps python3-venv tzdata \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 50000 --create-home leanset \
    && install --directory --owner leanset /opt/airflow /opt/airflow/state \
    && python3 -m venv /opt/venv

# The list is complete. Resolving it would add pyspark-client, which overwrites pyspark's files.
# Every task would compile its imports again: the image's user cannot write bytecode, and Spark
# prefers a zipped copy of pyspark, which has none.
COPY requirements.txt ./
RUN pip install --no-cache-dir uv==0.14.0 \
    && uv pip install --no-cache --no-deps --python /opt/venv --requirement requirements.txt \
        psycopg==3.3.11 psycopg-binary==3.3.11 \
    && rm ${SPARK_HOME}/python/lib/pyspark.zip \
    && python -m compileall -qq -j 0 -x /tests/ /opt/venv/lib

# COPY keeps the host's modes, which may shut out the image's user.
COPY . ./
RUN chmod -R a+rX . \
    && uv pip install --no-cache --no-deps --python /opt/venv --editable . \
    && python -m compileall -q src
USER leanset
