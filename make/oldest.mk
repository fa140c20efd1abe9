# The oldest Spark and Airflow that pyproject.toml accepts, in an environment of their own.
OLDEST := .tools/oldest
OLDEST_PINS := tests/oldest/requirements.txt
# Spark 3.5 leaves the socket of each job's results unclosed, and uses distutils.
OLDEST_WARNINGS := -W 'ignore:unclosed <socket:ResourceWarning' \
	-W 'ignore:The distutils package:DeprecationWarning' -W 'ignore:distutils:DeprecationWarning'

.PHONY: test-oldest lock-oldest

# Spark 3.5 needs the machine's own Java 17.
test-oldest: $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python $(OLDEST)
	$(UV) pip install --quiet --python $(OLDEST) --no-deps --requirement $(OLDEST_PINS) --editable .
	$(OLDEST)/bin/python -m pytest -m 'not system' $(OLDEST_WARNINGS) tests/spark tests/nightly \
		$(PYTEST_ARGS)

# All other packages keep the versions of requirements.txt where they can.
lock-oldest: $(UV)
	cp requirements.txt $(OLDEST_PINS)
	$(UV) pip compile --quiet pyproject.toml tests/oldest/requirements.in --extra airflow --group dev \
		--python-version 3.11 --no-annotate --no-header --output-file $(OLDEST_PINS)
