"""The HTTP addresses that a workspace can alert: a chat's incoming webhook, or its own program."""

from html import escape

from sweeps.monitoring.alerts.channels.base import Channel
from sweeps.monitoring.alerts.messages import Message


class Slack(Channel):
    def send(self, message: Message) -> None:
        text = escape(f"{message['title']}\n{message['body']}", quote=False)
        self.post(self.url, {"text": text, "mrkdwn": False, "unfurl_links": False})


class Discord(Channel):
    def send(self, message: Message) -> None:
        # Breaking `](` keeps a record's text from becoming a link with a false label.
        text = f"{message['title']}\n{message['body']}".replace("](", "] (")
        self.post(self.url, {"content": text[:2000], "allowed_mentions": {"parse": []}})


class JSON(Channel):
    def send(self, message: Message) -> None:
        self.post(self.url, message)
