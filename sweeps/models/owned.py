"""The base class and constraints for the domains' models."""

from typing import Self

from django.db import IntegrityError, models, transaction

from sweeps.models.workspaces import Workspace
from sweeps.problems import Taken

NAME_LENGTH = 200


class Owned(models.Model):
    """Every business record belongs to a workspace."""

    # Unindexed: rows are found through a parent, or an index that starts with the workspace.
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        abstract = True

    @property
    def row(self) -> models.QuerySet[Self]:
        """A queryset of just this record, which is what actions take."""
        return type(self)._default_manager.filter(pk=self.pk)


def unique_ref(table: str, field: str = "ref") -> models.UniqueConstraint:
    name = f"%(app_label)s_{table}_{field}"
    return models.UniqueConstraint(fields=["workspace", field], name=name)


def one_of(table: str, field: str, choices: type[models.TextChoices]) -> models.CheckConstraint:
    """Limit a field to its choices, since a misspelled status hides a record from every pass."""
    return models.CheckConstraint(
        condition=models.Q(**{f"{field}__in": choices.values}),
        name=f"%(app_label)s_{table}_{field}",
    )


def save_new(record: models.Model, name: str = "") -> None:
    """Save, or raise `Taken`. The constraint decides, as two callers may pick one name at once."""
    try:
        with transaction.atomic():
            record.save()
    except IntegrityError:
        noun = record._meta.verbose_name
        raise Taken(f"Another {noun} is named {name or str(record)!r} already.") from None
