"""The daily clean-up of Iceberg tables."""

import dagster as dg

from vault_assets.defs.failures import failure
from vault_assets.model.errors import VaultError
from vault_assets.model.project import Project
from vault_assets.project.parsing import prepare
from vault_assets.runs.clean_up import clean_up


class CleanUpConfig(dg.Config):
    keep_days: int = 7
    """How long old versions of a table stay. Trino refuses less than 7, unless its catalog allows it."""


def clean_up_definitions(project: Project) -> dg.Definitions:
    @dg.op
    def clean_up_tables(context: dg.OpExecutionContext, config: CleanUpConfig) -> None:
        try:
            clean_up(prepare(project), config.keep_days, context.log.info)
        except VaultError as error:
            raise failure(str(error)) from None

    @dg.job(executor_def=dg.in_process_executor)
    def clean_up_vault() -> None:
        """Merge small files, and remove old Iceberg snapshots and the files that no table uses."""
        clean_up_tables()

    schedule = dg.ScheduleDefinition(
        name="daily_clean_up",
        cron_schedule="5 4 * * *",
        job=clean_up_vault,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(jobs=[clean_up_vault], schedules=[schedule])
