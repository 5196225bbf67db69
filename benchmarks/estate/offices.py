"""Workspaces and their people, attention items and generations: 20% of the estate."""

from django.contrib.auth.models import User

from attention.models import Audience, Item, Key, Kind, Mailbox, Policy, Reminder
from benchmarks.estate.loading import LARGE, Estate, numbered
from queries.models import Generation
from sweeps.db.encryption import Secret
from sweeps.models import Endpoint, Membership, Workspace

SUPERUSER, MEMBER = "root", f"admin-{LARGE}"


def load(estate: Estate) -> None:
    _people(estate)
    _items(estate)
    estate.fill(
        Generation,
        numbered(estate, 10, live=0.01, days=29, minutes=4),
        id="n",
        workspace="home",
        ref="'generation-' || n",
        status="CASE WHEN live THEN 'working' WHEN n % 23 = 0 THEN 'failed' ELSE 'succeeded' END",
        request="'The sales of week ' || n % 52 || ', by region'",
        created_at="at",
        finished_at="CASE WHEN NOT live THEN at + interval '20 seconds' END",
    )


def _people(estate: Estate) -> None:
    homes = f"generate_series(1, {estate.workspaces}) home"
    members = f"{homes}, (VALUES (0, 'admin'), (1, 'operator')) roles (place, role)"
    user, name = "2 * home + place", "role || '-' || home"
    estate.fill(Workspace, homes, id="home", slug="'shop-' || home", name="'Shop ' || home")
    estate.fill(User, members, id=user, username=name, email=f"{name} || '@example.com'")
    root = {"username": f"'{SUPERUSER}'", "is_superuser": True, "is_staff": True}
    estate.fill(User, "(SELECT) one", id=1, **root)
    estate.fill(Membership, members, workspace="home", user=user, role="role")

    some = f"{homes} WHERE home % 2 = 1"
    estate.fill(Policy, some, workspace="home", enabled=True)
    estate.fill(Mailbox, some, id="home", workspace="home", person="'admin-' || home")
    estate.fill(
        Endpoint,
        some,
        id="home",
        workspace="home",
        url=f"'{Secret.of('https://shop.example/hooks').ciphertext}'",
        secret=f"'{Secret.of('whsec_').ciphertext}'",
        host="'shop.example'",
        kinds="' order.voided '",
        created_at="@now - interval '91 days'",
    )
    estate.fill(
        Kind,
        homes,
        id="home",
        workspace="home",
        name="'review'",
        escalate_after="interval '4 hours'",
        escalate_to="'role:admin'",
    )


def _items(estate: Estate) -> None:
    """Of those that are open, a third are overdue and taken, and the rest are due next week."""
    items, taken = numbered(estate, 10, live=0.1), "live AND n % 3 = 0"
    own = {"id": "n", "workspace": "home"}
    estate.fill(
        Item,
        items,
        **own,
        key="'review-' || n",
        kind="home",
        title="'Review order-' || n",
        status="CASE WHEN live THEN 'open' ELSE 'resolved' END",
        raised_at="at",
        due_at=f"CASE WHEN {taken} THEN at ELSE at + interval '7 days' END",
        expires_at="at + interval '30 days'",
        rank=f"CASE WHEN {taken} THEN 12 ELSE 10 END",
        remind_at="CASE WHEN live THEN at + interval '1 day' END",
        acknowledged_by=f"CASE WHEN {taken} THEN 'admin-' || home ELSE '' END",
        acknowledged_at=f"CASE WHEN {taken} THEN @now END",
        closed_at="CASE WHEN NOT live THEN at + interval '1 hour' END",
    )
    estate.fill(
        Key,
        items,
        **own,
        key="'review-' || n",
        generation=1,
        item="CASE WHEN live THEN n END",
        touched_at="at",
    )
    estate.fill(Audience, items, **own, item="n", target="'role:admin'")
    estate.fill(
        Reminder,
        f"{items} WHERE {taken} AND home % 2 = 1",
        **own,
        mailbox="home",
        item="n",
        type="'overdue'",
        slot=1,
        send_at="at",
        sent_at="at",
    )
