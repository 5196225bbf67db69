"""The services that pair an alert with its resolve by a key, each through its documented API.

Apprise reads their URLs, but does not send: it cannot give each cause its own incident and resolve
it, nor connect only to an address that the guard has checked.
"""

from datetime import timedelta
from typing import Any
from urllib.parse import quote, urlsplit

from django.utils import timezone
from django.utils.text import Truncator

from sweeps.monitoring.alerts.channels.base import (
    SOURCE,
    Channel,
    apprise_key,
    notify_type,
    urgency,
)
from sweeps.monitoring.alerts.messages import Message


class PagerDuty(Channel):
    """The Events API v2."""

    is_pager = True

    def send(self, message: Message) -> None:
        options = self.plugin
        event = {"routing_key": options.integration_key, "dedup_key": message["key"]}
        event |= {"event_action": "resolve"} if _has_cleared(message) else self._trigger(message)
        self.post(f"https://events.{_region(options)}pagerduty.com/v2/enqueue", event)

    def _trigger(self, message: Message) -> dict[str, Any]:
        options = self.plugin
        payload = {
            "summary": Truncator(f"{message['title']}\n{message['body']}").chars(1024),
            "severity": options.severity or urgency(message),
            "source": options.source,
            "component": options.component,
            "group": options.group,
            "class": options.class_id,
            "custom_details": {"details": message["body"], **options.details},
        }
        return {
            "event_action": "trigger",
            "payload": _present(payload),
            "client": SOURCE,
            "links": [{"href": each} for each in (message["link"], options.click) if each],
        }

    def former_key(self, title: str) -> str:
        return apprise_key(self.plugin.dedup, self.plugin.action, title)


class Opsgenie(Channel):
    """The Alert API v2."""

    is_pager = True

    @property
    def api(self) -> str:
        return f"https://api.{_region(self.plugin)}opsgenie.com/v2/alerts"

    def send(self, message: Message) -> None:
        options, url = self.plugin, self.api
        alert = {"source": SOURCE, "user": options.user}
        if _has_cleared(message):
            alert["note"] = message["body"]
            url += f"/{quote(message['key'], safe='')}/close?identifierType=alias"
        else:
            alert |= {
                "alias": message["key"],
                "message": Truncator(message["title"]).chars(130),
                "description": message["body"],
                "priority": f"P{options.priority}",
                "responders": options.targets,
                "tags": options.parse_url(self.url).get("tags"),
                "entity": options.entity,
                "details": {"type": notify_type(message), **options.details},
            }
        self.post(url, _present(alert), Authorization=f"GenieKey {options.apikey}")

    def former_key(self, title: str) -> str:
        return str(self.plugin.alias or "")


class Jira(Opsgenie):
    """Jira Service Management has Opsgenie's API."""

    api = "https://api.atlassian.com/jsm/ops/integration/v2/alerts"


class Splunk(Channel):
    """Splunk On-Call's REST endpoint."""

    is_pager = True

    def send(self, message: Message) -> None:
        options = self.plugin
        is_chosen = options.action in ("critical", "warning", "info")
        level = options.action.upper() if is_chosen else options.mapping[notify_type(message)]
        event = {
            "message_type": "RECOVERY" if _has_cleared(message) else level,
            "entity_id": message["key"],
            "entity_display_name": message["title"],
            "state_message": message["body"],
            "monitoring_tool": SOURCE,
        }
        keys = f"{options.apikey}/{options.routing_key}"
        self.post(f"https://alert.victorops.com/integrations/generic/20131114/alert/{keys}", event)

    def former_key(self, title: str) -> str:
        return str(self.plugin.entity_id)


class Alertmanager(Channel):
    """The API v2. `url` is Alertmanager's own HTTP address."""

    is_pager = True
    repeat_every = timedelta(minutes=2)  # It forgets its alerts when it restarts.
    # By default an alert expires in five minutes, so a dead runner would look like a recovery.
    expires_after = timedelta(days=7)

    def send(self, message: Message) -> None:
        labels = {
            "alertname": message["kind"],
            "severity": urgency(message),
            "workspace": message["workspace"],
            "incident": message["key"],
            "job": "sweepconsole",
        }
        ends_at = timezone.now() + (timedelta(0) if _has_cleared(message) else self.expires_after)
        alert = {
            "labels": _present(labels),
            "annotations": {"summary": message["title"], "description": message["body"]},
            "startsAt": message["started_at"],
            "endsAt": ends_at.isoformat(),
            "generatorURL": message["link"],
        }
        parts = urlsplit(self.url)
        path = f"{parts.path.rstrip('/').removesuffix('/api/v2/alerts')}/api/v2/alerts"
        self.post(parts._replace(path=path).geturl(), [_present(alert)])


def _has_cleared(message: Message) -> bool:
    return message["status"] == "cleared"


def _region(options: Any) -> str:
    return "eu." if options.region_name == "eu" else ""


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
