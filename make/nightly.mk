# The nightly system: in containers (up, down), or without them (airflow).
# See docs/containers.md and docs/airflow.md.
PORT ?= 8080
COMPOSE ?= docker compose
WITH_JAVA := .venv/bin/python -m deploy.java

.PHONY: up down airflow java

# The containers mount dags/, and their user is not its owner.
up:
	$(PYTHON) -m deploy.env_file .env
	chmod -R a+rX dags
	AIRFLOW_PORT=$(PORT) $(COMPOSE) build init
	AIRFLOW_PORT=$(PORT) $(COMPOSE) up --detach --wait
	@echo "Airflow is at http://127.0.0.1:$(PORT)"
	@echo "Log in as admin with the password $$(sed -n 's/^AIRFLOW_ADMIN_PASSWORD=//p' .env)"

# The volumes stay. `docker compose down --volumes` removes them too.
down:
	$(COMPOSE) down

airflow: java
	exec $(WITH_JAVA) .venv/bin/python -m deploy.local --port $(PORT)

java: env
	@$(WITH_JAVA) sh -c '"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 | head -n 1'
