"""Resolution of an Iceberg table identifier through `pyiceberg`'s catalog configuration."""

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError, NotInstalledError

from leanset.errors import InputError, MissingDependency, StorageError
from leanset.io.lakes.base import locate_uri
from leanset.objects import Location


def find_metadata_file(catalog_name: str, identifier: str) -> Location:
    """Return the metadata file that the catalog has committed for the table `identifier`.

    A catalog client's messages may quote its URI and credentials, so only their type is reported.
    """
    configuration_hint = (
        f"check catalog.{catalog_name} in .pyiceberg.yaml, "
        f"or PYICEBERG_CATALOG__{catalog_name.upper()}__URI"
    )
    try:
        with load_catalog(catalog_name) as catalog:
            metadata_uri = catalog.load_table(identifier).metadata_location
    except NotInstalledError as error:
        raise MissingDependency(f"--catalog {catalog_name}: {error}") from None
    except (NoSuchTableError, NoSuchNamespaceError):
        raise InputError(
            f"the catalog {catalog_name!r} has no table {identifier!r}; "
            "with --catalog, the input is an identifier such as sales.orders"
        ) from None
    except ValueError:
        raise InputError(
            f"the configuration of the catalog {catalog_name!r} is missing or invalid; "
            + configuration_hint
        ) from None
    except Exception as error:  # Each catalog type raises the exceptions of its own client.
        raise StorageError(
            f"cannot load {identifier!r} from the catalog {catalog_name!r} "
            f"({type(error).__name__}); {configuration_hint}"
        ) from None
    return locate_uri(metadata_uri)
