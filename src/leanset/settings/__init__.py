"""The typed settings behind the command line, the YAML file, `Reducer` and the DAGs."""

from leanset.settings.job import Job, read_config
from leanset.settings.run import Settings, parse

__all__ = ["Job", "Settings", "parse", "read_config"]
