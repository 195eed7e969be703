"""Sends each pending approval in the database to the webhook, whichever process created it."""

import logging
from typing import TYPE_CHECKING

from specseek.access import object_in
from specseek.errors import SpecseekError, UnavailableError
from specseek.runs import announcements
from specseek.server import outbound
from specseek.server.logs import explained, log
from specseek.server.webhook_forms import FORMATS, Notification, signing_key
from specseek.settings import Config, WebhookSettings, secret_at
from specseek.spec import origin_of

if TYPE_CHECKING:
    from specseek.server.service import Service


class Webhook:
    def __init__(self, service: "Service", settings: WebhookSettings) -> None:
        self._service, self.settings = service, settings
        self._setup_problem = self._call_problem = ""

    @property
    def warnings(self) -> list[str]:
        return [f"The webhook fails. {problem}" for problem in (self._setup_problem, self._call_problem) if problem]

    async def announce_due(self) -> None:
        try:
            url, secret = self._secrets(self._service.config)  # a replica without them leaves the work to the others
            self._setup_problem, database = "", (await self._service.executor()).database
            while approval := await announcements.take_next(database):
                link = f"{self._service.address}/#approvals/{approval.approval_id}"
                notification = FORMATS[self.settings.format](approval, link, secret)
                if await self._delivered(url, notification, approval.approval_id):
                    await database.write(announcements.mark_done, approval.approval_id)
        except Exception as error:
            failure = explained(error)
            if self._setup_problem != str(failure):
                log("webhook_failed", logging.ERROR, **failure.as_dict())
            self._setup_problem = str(failure)

    def _secrets(self, config: Config) -> tuple[str, str]:
        settings, secret = self.settings, ""
        url = settings.url or secret_at(settings.url_env, None, config.locate, "The webhook's URL")
        if not origin_of(url):
            raise UnavailableError(
                "credential_missing", f"{settings.url_env} holds no URL.", "Set it to the webhook's URL."
            )
        if settings.env or settings.file:
            secret = secret_at(settings.env, settings.file, config.locate, "The webhook's secret")
        if settings.format == "json":
            signing_key(secret)
        return url, secret

    async def _delivered(self, url: str, call: Notification, approval_id: str) -> bool:
        try:
            response = await outbound.request("POST", url, headers=call.headers, content=call.content)
        except SpecseekError as error:
            problem = error.reason
        else:
            problem = "" if response.is_success else f"{origin_of(url)} answered {response.status_code}."
            # Feishu reports errors with the status 200.
            if self.settings.format == "feishu" and (answer := object_in(response.content)).get("code"):
                problem = f"Feishu answered with the code {answer['code']!s:.20}: {answer.get('msg')!s:.200}."
        if problem:
            log("webhook_failed", logging.ERROR, approval_id=approval_id, reason=problem)
        else:
            log("webhook_sent", approval_id=approval_id)
        self._call_problem = problem
        return not problem
