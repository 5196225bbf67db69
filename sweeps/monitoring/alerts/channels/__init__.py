"""Which service a URL names, and how to send to it. An error never quotes the URL.

A workspace's URL is never sent to through Apprise, whose plugins can read files, use the desktop
and connect anywhere. Its requests all go through the guard that webhooks go through.
"""

import re
from contextlib import suppress
from typing import Any

import httpx
from apprise import Apprise

from sweeps.http import targets
from sweeps.monitoring.alerts.channels import hooks, pagers, plugins
from sweeps.monitoring.alerts.channels.base import Channel
from sweeps.problems import Problem

_PAGERS: dict[str, type[Channel]] = {
    "pagerduty": pagers.PagerDuty,
    "opsgenie": pagers.Opsgenie,
    "jira": pagers.Jira,
    "splunk": pagers.Splunk,
    "victorops": pagers.Splunk,
}
_CHATS: dict[str, type[Channel]] = {
    "hooks.slack.com": hooks.Slack,
    "discord.com": hooks.Discord,
    "discordapp.com": hooks.Discord,
}
_ALERTMANAGER = {"alertmanager": "http", "alertmanagers": "https"}


def for_url(url: str, *, is_guarded: bool) -> Channel:
    """Raises `Problem` if the URL cannot be used."""
    scheme, _, rest = url.partition("://")
    if (scheme := scheme.lower()) in _ALERTMANAGER:
        return pagers.Alertmanager(str(_http(f"{_ALERTMANAGER[scheme]}://{rest}")), is_guarded)
    if is_guarded and scheme in ("http", "https"):
        return _CHATS.get(_http(url).host, hooks.JSON)(url, is_guarded)
    if is_guarded and scheme not in _PAGERS:
        known = ", ".join(f"{each}://" for each in ("https", *_PAGERS, *_ALERTMANAGER))
        raise Problem(f"The address must start with one of {known}.")
    plugin: Any = Apprise.instantiate(url)
    if plugin is None or not plugin.enabled:
        raise Problem("The address is incomplete, or its service or an option is unknown.")
    if pager := _PAGERS.get(scheme) or _PAGERS.get(plugin.schema):
        if not _is_plain(plugin.apikey):  # It goes into a header or a path.
            raise Problem("The key in the address must be ASCII, with no spaces.")
        return pager(url, is_guarded, plugin)
    kind = plugins.KeyedPlugin if plugins.KeyedPlugin.suits(plugin) else plugins.Plugin
    return kind(url, is_guarded, plugin)


def checked(url: str) -> Channel:
    """The channel for an address that a person has entered, if it could be sent to now."""
    if len(url) > targets.LONGEST_URL or not _is_plain(url):
        raise Problem("Write one address, in ASCII with no spaces.")
    channel = for_url(url, is_guarded=True)
    if type(channel) in (pagers.Alertmanager, hooks.JSON):  # The others' hosts are the vendors'.
        if (host := _http(channel.url).raw_host.decode()) == "alert.victorops.com":
            raise Problem("Write Splunk On-Call's address as splunk://ROUTING_KEY@API_KEY.")
        targets.addresses(host)
    return channel


def _http(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        has_host = re.fullmatch(r"[\w.:-]+", parsed.host)
        if _is_plain(url) and has_host and (parsed.port is None or 0 < parsed.port < 2**16):
            return parsed
    raise Problem("The address needs a host name, and a port from 1 to 65535 if it has one.")


def _is_plain(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", text)) and "\\" not in text
