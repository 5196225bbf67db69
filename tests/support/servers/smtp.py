"""A real SMTP server on loopback, which can be down, refuse, or lose its answer."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.servers.postgres import free_port


class MailServer:
    def __init__(self, **options):
        self.port, self.options, self.controller = free_port(), options, None
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.received = []
        self.refusals = {}  # The reply to each address that it does not take.
        self.hangs_up = False
        self.on_data = lambda server: None  # May return a reply.

    def start(self):
        self.controller = Controller(self, "127.0.0.1", self.port, **self.options)
        self.controller.start()

    def stop(self):
        if self.controller:
            self.controller.stop()
        self.controller = None

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return self.refusals.get("sender", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.hangs_up:
            server.transport.close()
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if reply := self.on_data(server):
            return reply
        message = message_from_bytes(envelope.content, policy=policy.default)
        message.recipients, message.text = envelope.rcpt_tos, message.get_content()
        self.received.append(message)
        return "250 OK"

    def take(self):
        """The messages since the last call."""
        taken, self.received = self.received, []
        return taken

    def told(self):
        """The same, as the usernames that they went to."""
        return sorted(each["To"].partition("@")[0] for each in self.take())
