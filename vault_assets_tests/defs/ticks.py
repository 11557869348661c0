"""The sensor and the schedules, ticked by hand against a real Dagster instance."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import dagster as dg

from vault_assets_tests.harness import Outcome


class Ticker:
    def __init__(self, vault, **options):
        self.vault, self.options = vault, options
        self.restart()

    def restart(self):
        """As Dagster does without DAGSTER_HOME: no cursor and no run is remembered."""
        self.instance, self.definitions = dg.DagsterInstance.ephemeral(), self.vault.definitions(**self.options)

    def reload(self):
        self.definitions = self.vault.definitions(**self.options)

    def check(self, asset, name):
        """Its last evaluation, if the screens show one."""
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation

    def tick(self, schedule=None, **later):
        """The run that is asked for, if any. `self.said` has the reason for a skip."""
        now, repository = datetime.now(UTC) + timedelta(**later), self.definitions.get_repository_def()
        if schedule:
            ticked = self.definitions.resolve_schedule_def(schedule)
            stored = dg.DagsterInstance.local_temp(str(self.vault.folder))  # a schedule opens its instance anew
            context = dg.build_schedule_context(stored, now, repository_def=repository)
        else:
            ticked = self.definitions.resolve_sensor_def("fresh_sources")
            context = dg.build_sensor_context(self.instance, repository_def=repository)
        with self.vault.active(), patch("vault_assets.defs.automation.datetime") as clock:
            clock.now.return_value = now
            result = ticked.evaluate_tick(context)
        self.said, self.job = result.skip_message, self.definitions.resolve_job_def(ticked.job_name)
        assert len(result.run_requests) <= 1
        return result.run_requests[0] if result.run_requests else None

    def launch(self, request, succeeds=True):
        job = self.job
        if request.asset_selection:
            job = job.get_subset(
                asset_selection=set(request.asset_selection), asset_check_selection=set(request.asset_check_keys)
            )
        with self.vault.active():
            result = job.execute_in_process(
                {"loggers": {"console": {"config": {"log_level": "INFO"}}}},
                instance=self.instance,
                tags=request.tags,
                raise_on_error=False,
            )
        outcome = Outcome(result)
        assert result.success == succeeds, outcome.error
        return outcome

    def load(self, succeeds=True, **later):
        request = self.tick(**later)
        assert request, self.said
        return self.launch(request, succeeds)


def selected(request):
    return {key.to_user_string() for key in request.asset_selection}
