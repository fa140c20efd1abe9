"""Nightly runs on Airflow: what dags/, plugins/ and spark_jobs/ wire together.

`dags` builds the DAGs from `tables`, and `tasks` says what their tasks do. A task on Spark goes
through `operator` and `submission` to a `driver`, which needs no Airflow. `page` is the UI's page.
"""
