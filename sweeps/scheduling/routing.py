"""Which connection a record's calls go to. None stands for the installation's default.

An unfinished call stays with its connection, and so does a record that has begun with one. Any
other record goes to its workspace's current connection, or to the default if there is none.
"""

from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import In

from sweeps.db.sql import Sql, Statement, compiled, probed, select
from sweeps.declare.passes import Pass
from sweeps.declare.services import Binding, Service
from sweeps.models import Connection, Operation

DEFAULT = Cast(Value(None), BigIntegerField())


def current(service: Service, workspace_id: int) -> int | None:
    """The id of the connection that the workspace's new records go to."""
    return next(iter(_current(service=service.name, workspace_id=workspace_id)), None)


@compiled
def _current(*, service: str, workspace_id: int) -> Statement[list[int]]:
    found = Connection.objects.current().filter(service=service, workspace=workspace_id)
    return select(found.values_list("pk", flat=True))


def connection_sql(service: Service, binding: Binding | None = None) -> Sql:
    """The id of a record's connection, were a new call prepared now."""
    own = Connection.objects.current().filter(service=service.name, workspace=OuterRef("workspace"))
    unbound = Subquery(own.values("pk"))
    if binding is None:
        return unbound
    if binding.once is None:
        return F(binding.path)
    bound = When(binding.once, then=binding.path)
    return Case(bound, default=unbound, output_field=BigIntegerField())


def is_configured(service: Service, binding: Binding | None = None) -> Q:
    """Matches the records whose connection can be called."""
    return can_call(service, connection_sql(service, binding))


def can_call(service: Service, connection: Sql) -> Q:
    if service.configured() and not service.skips_erased:
        return Q()
    own = Connection.objects.filter(service=service.name).values("pk")
    never_null = Coalesce(connection, 0, output_field=BigIntegerField())
    if service.configured():
        return ~Q(In(never_null, Subquery(own.filter(credentials__isnull=True))))
    return Q(In(never_null, Subquery(own.filter(credentials__isnull=False))))


def routed(pass_: Pass, records: QuerySet[Any]) -> QuerySet[Any]:
    """The pass's records, each with its connection's id as the alias `sweeps_connection`."""
    connection: Sql = DEFAULT
    if pass_.service.has_connections:
        records = records.alias(sweeps_own_key=pass_.record_type.key_sql)
        call = Operation.objects.unfinished().filter(
            pass_name=pass_.full_name, record_id=OuterRef("sweeps_own_key")
        )
        connection = Case(
            When(probed(call), then=Subquery(call.values("connection"))),
            default=connection_sql(pass_.service, pass_.binding),
            output_field=BigIntegerField(),
        )
    aliased: QuerySet[Any] = records.alias(sweeps_connection=connection)
    return aliased


def of_backoff(pass_: Pass) -> Sql:
    """The id of the connection of a back-off's record."""
    if not pass_.service.has_connections:
        return DEFAULT
    model = pass_.due.model
    record = model._default_manager.filter(pk=Cast(OuterRef("record_id"), model._meta.pk))
    return Subquery(routed(pass_, record).values_list(F("sweeps_connection")))
