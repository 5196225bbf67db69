"""EMAIL_URL: signing in, encryption, and mistakes."""

import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import ImproperlyConfigured

from sweeps.models import Backoff
from tests.support.product import counts
from tests.support.records.attention import tick
from tests.support.records.tickets import open_exceptions
from tests.support.servers.smtp import MailServer


def test_the_urls_password_signs_in_and_a_wrong_one_blames_no_recipient(configure, ops):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"p@ss/word", handled=False)

    server = MailServer(authenticator=check, auth_require_tls=False)
    server.start()
    try:
        configure(EMAIL_URL=server.url.replace("//", "//user:wrong@"))
        assert counts(tick()["send_reminders"]) == {"due": 1, "waiting": 1}
        assert "535" in Backoff.objects.get().why
        configure(EMAIL_URL=server.url.replace("//", "//user:p%40ss%2Fword@"))
        tick()
    finally:
        server.stop()
    assert server.told() == ["ops"]


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_mail_is_encrypted_and_goes_only_to_a_server_that_is_trusted(
    configure, ops, monkeypatch, scheme
):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    starttls = {"tls_context": context, "require_starttls": True}
    server = MailServer(**starttls if scheme == "smtp+tls" else {"ssl_context": context})
    server.start()
    try:
        configure(EMAIL_URL=server.url.replace("smtp", scheme))
        tick()
        assert "CERTIFICATE_VERIFY_FAILED" in open_exceptions()[0].message
        with authority.cert_pem.tempfile() as path:
            monkeypatch.setenv("SSL_CERT_FILE", path)
            tick()
    finally:
        server.stop()
    assert server.told() == ["ops"]


def test_a_server_without_tls_gets_nothing_when_the_url_asks_for_it(smtp, configure, ops):
    configure(EMAIL_URL=smtp.url.replace("smtp:", "smtp+tls:"))
    tick()
    assert (smtp.told(), "STARTTLS" in Backoff.objects.get().why) == ([], True)


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://hunter2@mail.example.com", "must look like smtp"),
        ("smtp://u:hunter2@host:port", "must look like smtp"),
        ("smtp://u:hunter2/x@host", "must look like smtp"),
        ("smtp://hunter2@host", "both a user and a password"),
        ("smtp://u:hunter2@host?tls=true", "use smtp[+]tls://"),
        ("smtp://u:hunter2@host?from=nobody", "not an email address"),
        ("file://relative/path", "absolute path"),
    ],
)
def test_a_bad_email_url_is_refused_without_repeating_it(configure, url, cause):
    with pytest.raises(ImproperlyConfigured, match=f"EMAIL_URL .*{cause}") as refusal:
        configure(EMAIL_URL=url)
    assert "hunter2" not in str(refusal.value)
