"""An auth manager with rights to single DAGs, which Airflow's simple one lacks."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class OneDagAuthManager(SimpleAuthManager):
    """A user who is named after a DAG may read no other."""

    def is_authorized_dag(self, *, user, details=None, **request):
        if (
            user.username.startswith("leanset_")
            and details
            and details.id not in (None, user.username)
        ):
            return False
        return super().is_authorized_dag(user=user, details=details, **request)
