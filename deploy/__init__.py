"""Starting the whole system: with Docker (`make up`) or without (`make airflow`)."""
