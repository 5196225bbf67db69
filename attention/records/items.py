"""Import and export of items. A key's latest item and its earlier ones are two record types."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from attention import actions, targets
from attention.actions.raising import Evidence
from attention.facts.people import Directory
from attention.models import Audience, Item, Key, Kind
from attention.models.items import ItemStatus
from attention.records.shapes import ItemRecord, PastItemRecord
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Entry, Importable, Load
from sweeps.toolkit.text import unknown


class Items(Importable[Item, ItemRecord]):
    name = "attention_item"
    model = Item
    shape: type[ItemRecord] = ItemRecord
    named_by = "key"
    superseded = False

    def rows(self) -> QuerySet[Item]:
        items = Item.objects.filter(superseded=self.superseded)
        return items.select_related("kind").prefetch_related("audience")

    def dump(self, row: Item) -> ItemRecord:
        audience = row.audience.all()
        return self.shape.of(
            row,
            kind=row.kind.name,
            flaps=row.flaps or None,
            audience=sorted(each.target for each in audience if not each.by_escalation),
            escalated_to=next((each.target for each in audience if each.by_escalation), ""),
        )

    def identity(self, record: ItemRecord) -> Any:
        """A feed may report one key many times."""
        return record.key, record.raised_at, record.seen_at, record.closed_at

    def find(self, records: Sequence[ItemRecord], load: Load) -> QuerySet[Item]:
        if load.update:  # Lock in id order, not in the file's order, to avoid deadlocks.
            locked(Item.objects.filter(Item.OPEN, workspace=load.workspace))
        keys = among("key", (record.key for record in records))
        return self.rows().filter(keys, workspace=load.workspace)

    def create(self, entries: Sequence[Entry[ItemRecord]], load: Load) -> None:
        valid = _with_kinds(entries, load)
        items = Item.objects.bulk_create(
            self._item(each.record, kind, load) for each, kind in valid
        )
        audiences = []
        for item, (entry, kind) in zip(items, valid, strict=True):
            record = entry.record
            if item.is_open and kind.retired:
                load.outcome.remarks.add(entry.place, "its kind is retired, so it will be closed")
            audiences += actions.items.audience_of(item, record.audience)
            if target := record.escalated_to:
                added = {"target": target, "by_escalation": True}
                audiences.append(Audience(workspace=load.workspace, item=item, **added))
        Audience.objects.bulk_create(audiences)
        Key.objects.bulk_create(_key(item) for item in items if not self.superseded)
        created = Item.objects.filter(among("pk", (item.pk for item in items)))
        actions.items.rank_items(created, load.context)
        events.record(created.order_by("pk"), "item.imported", load.context)

    def advance(self, entry: Entry[ItemRecord], row: Item, load: Load) -> None:
        """With `--update`, apply a record unless it is older than the stored evidence."""
        record, context = entry.record, load.context
        valid = _with_kinds([entry], load)
        if not valid or not load.update or self.superseded or _is_outdated(record, row):
            return
        at = record.closed_at or record.seen_at
        latest = Item.objects.filter(workspace=load.workspace, key=row.key, superseded=False)
        if record.status == ItemStatus.RESOLVED:
            at = at and min(at, context.now)
            actions.flapping.clear(latest, record.resolution, context, at=at)
            if at:
                actions.editing.note_resolved_again(latest, at)
        elif record.status == ItemStatus.OPEN:
            if at and at != row.seen_at:
                _report(*valid[0], load)
            if record.cleared_at:
                actions.flapping.clear(latest, record.resolution, context, at=record.cleared_at)
            # Ignore a timed report's due time. Moving it each time would prevent escalation.
            due_at = None if at else record.due_at
            actions.editing.postpone(latest, due_at, record.expires_at, context)
            if record.audience:
                actions.editing.set_audience(latest, record.audience, context)
            if record.owner and latest.filter(Item.OPEN).exists():
                _assign(entry, latest, load)

    def finish(self, entries: Sequence[Entry[ItemRecord]], load: Load) -> None:
        """Point out open items whose owner cannot act on them, or whose audience is no member."""
        named = {
            target: entry.place
            for entry in reversed(entries)
            for target in entry.record.audience
            if target.startswith(targets.PERSON) and entry.record.status == ItemStatus.OPEN
        }
        owners = {
            entry.record.owner: entry.place
            for entry in reversed(entries)
            if entry.record.owner and entry.record.status == ItemStatus.OPEN
        }
        directory = Directory([load.workspace.pk] if named or owners else [])
        for owner, place in owners.items():
            if owner not in directory.people(load.workspace.pk, targets.DEFAULT_AUDIENCE):
                load.outcome.remarks.add(place, f"owner: {owner!r} is no active operator or admin")
        for target, place in named.items():
            if not directory.people(load.workspace.pk, [target]):
                load.outcome.remarks.add(place, f"audience: {target!r} is no active member")

    def _item(self, record: ItemRecord, kind: Kind, load: Load) -> Item:
        now, is_open = load.context.now, record.status == ItemStatus.OPEN
        is_remindable = record.due_at or record.escalated_at or record.owner
        values = dict(record) | {
            "kind": kind,
            "flaps": record.flaps or 0,
            "raised_at": record.raised_at or record.seen_at or record.closed_at or now,
            "acknowledged_at": record.acknowledged_at or (now if record.acknowledged_by else None),
            "closed_at": None if is_open else record.closed_at or record.seen_at or now,
            "remind_at": now if is_open and is_remindable else None,
        }
        del values["audience"], values["escalated_to"]
        return Item(workspace=load.workspace, superseded=self.superseded, **values)


class PastItems(Items):
    name = "attention_past_item"
    shape = PastItemRecord
    sorted_by = "pk"
    superseded = True

    def key(self, record: ItemRecord) -> Any:
        return record.key, record.raised_at


def _with_kinds(
    entries: Sequence[Entry[ItemRecord]], load: Load
) -> list[tuple[Entry[ItemRecord], Kind]]:
    """Pair each entry with its kind. An unknown kind or responsibility is an import error."""
    kinds = {kind.name: kind for kind in Kind.objects.filter(workspace=load.workspace)}
    known = actions.setup.responsibilities(load.workspace.pk)
    valid = []
    for entry in entries:
        record = entry.record
        if record.kind not in kinds:
            load.outcome.errors.add(entry.place, f"kind: {unknown('kind', record.kind, kinds)}")
            continue
        try:
            actions.setup.require_known(record.audience, known)
        except Problem as problem:
            load.outcome.errors.add(entry.place, f"audience: {problem}")
        else:
            valid.append((entry, kinds[record.kind]))
    return valid


def _is_outdated(record: ItemRecord, item: Item) -> bool:
    if at := record.closed_at or record.seen_at:
        return item.seen_at is not None and at < item.seen_at
    return "generation" in record.model_fields_set and record.generation != item.generation


def _report(entry: Entry[ItemRecord], kind: Kind, load: Load) -> None:
    try:
        actions.raising.raise_item(Evidence.of(entry.record, kind), load.context)
    except Problem as problem:
        load.outcome.ignored.add(entry.place, str(problem))


def _assign(entry: Entry[ItemRecord], item: QuerySet[Item], load: Load) -> None:
    try:
        actions.owning.assign(item, entry.record.owner, load.context)
    except Problem as problem:
        load.outcome.ignored.add(entry.place, f"owner: {problem}")


def _key(item: Item) -> Key:
    return Key(
        workspace_id=item.workspace_id,
        key=item.key,
        generation=item.generation,
        item=item if item.is_open else None,
        touched_at=item.closed_at or item.raised_at,
    )
