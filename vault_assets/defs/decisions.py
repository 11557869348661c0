"""The jobs by which a person accepts or withdraws a delivery from the screens."""

import re
import shlex
from collections.abc import Callable, Iterator

import dagster as dg
import yaml

from vault_assets.defs.failures import failure
from vault_assets.model.errors import VaultError
from vault_assets.model.load import load_vault
from vault_assets.model.project import Project
from vault_assets.model.zones import parse_time
from vault_assets.runs.decisions import Decisions


class WithdrawConfig(dg.Config):
    file: str
    """A delivered file, such as customers/2026-01-05.csv."""
    entry: int | None = None
    """An earlier content of the file, by its `entry` in `deliveries`."""
    reason: str | None = None
    """Why. The ledger and `deliveries` keep it."""


class AcceptConfig(WithdrawConfig):
    at: str | None = None
    """Give the file this time, in the source's zone."""
    same_log: bool = False
    """The file's positions are right, and its log has not started again."""


def decision_jobs(project: Project) -> list[dg.JobDefinition]:
    def decide(context: dg.OpExecutionContext, action: Callable[[Decisions], str]) -> None:
        try:
            context.log.info(action(Decisions(project, load_vault(project.model_file), context.log.info)))
        except VaultError as error:
            raise failure(str(error)) from None

    @dg.op(name="accept_delivery_op")
    def accept_delivery(context: dg.OpExecutionContext, config: AcceptConfig) -> None:
        """Release a held file, acknowledge its rejected rows or undo its withdrawal. source/NAME confirms a change."""

        def accept(decisions: Decisions) -> str:
            at = parse_time(config.at) if config.at else None
            return decisions.accept(config.file, config.entry, at, config.reason, same_log=config.same_log)

        decide(context, accept)

    @dg.op(name="withdraw_delivery_op")
    def withdraw_delivery(context: dg.OpExecutionContext, config: WithdrawConfig) -> None:
        """Take a delivered file back. The next run leaves the vault as if it had never come."""
        decide(context, lambda decisions: decisions.withdraw(config.file, config.entry, config.reason))

    # A job may not have the name of its op's definition, so the op takes that name where it is called.
    def job_of(op: dg.OpDefinition) -> dg.JobDefinition:
        name = op.name.removesuffix("_op")

        @dg.job(name=name, description=op.description, executor_def=dg.in_process_executor)
        def job() -> None:
            op.alias(name)()

        return job

    return [job_of(accept_delivery), job_of(withdraw_delivery)]


def configs_for(message: str) -> Iterator[str]:
    """For each command that a message advises, the job that does the same and its config, in Markdown."""
    for action, arguments in dict.fromkeys(re.findall(r"`vault (accept|withdraw) ([^`]+)`", message)):
        try:
            file, *options = shlex.split(arguments)
        except ValueError:  # the file's name holds a backtick
            continue
        config: dict[str, object] = {"file": file}
        config |= {"entry": int(options[options.index("--entry") + 1])} if "--entry" in options else {}
        config |= {"at": "TIME"} if "--at" in options else {}
        config |= {"same_log": True} if "--same-log" in options else {}
        job = f"{action}_delivery"
        text = yaml.safe_dump({"ops": {job: {"config": config | {"reason": ""}}}}, sort_keys=False, allow_unicode=True)
        yield f"To {action} it here, launch the job `{job}` with:\n\n```yaml\n{text}```"
