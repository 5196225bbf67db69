"""Every other service that Apprise knows. Only for the installation's URLs, which need no guard."""

from typing import Any

from apprise import Apprise

from sweeps.monitoring.alerts.channels.base import Channel, apprise_key, notify_type
from sweeps.monitoring.alerts.messages import Message
from sweeps.outcomes import Unavailable


class Plugin(Channel):
    def send(self, message: Message) -> None:
        content: Any = {"title": message["title"], "body": message["body"], "body_format": "text"}
        if not Apprise(self.plugin).notify(**content, notify_type=notify_type(message)):
            raise Unavailable("It refused the alert, or could not be reached.", outage=True)


class KeyedPlugin(Plugin):
    """A pager whose plugin takes an incident's key, and can turn a success into a resolve."""

    is_pager = True

    @staticmethod
    def suits(plugin: Any) -> bool:
        options = plugin.template_args
        return "dedup" in options and "map" in options.get("action", {}).get("values", ())

    @property
    def key_attribute(self) -> str:
        return str(self.plugin.template_args["dedup"].get("alias_of", "dedup"))

    def send(self, message: Message) -> None:
        plugin: Any = Apprise.instantiate(self.url)  # A copy, as `former_key` reads the original.
        plugin.action = "map"
        setattr(plugin, self.key_attribute, message["key"])
        Plugin(self.url, self.is_guarded, plugin).send(message)

    def former_key(self, title: str) -> str:
        return apprise_key(getattr(self.plugin, self.key_attribute), self.plugin.action, title)
