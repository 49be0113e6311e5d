"""The run launcher for a cluster."""

from dagster_celery.launcher import CeleryRunLauncher


class CancelingCeleryRunLauncher(CeleryRunLauncher):
    """The base class only revokes the task, so a terminated run would end as failed and be retried."""

    def terminate(self, run_id: str) -> bool:
        if not (run := self._instance.get_run_by_id(run_id)) or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        return bool(super().terminate(run_id))
