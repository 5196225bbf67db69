from django.db.models import QuerySet

from commerce.models import RequestKey


def delete_keys(keys: QuerySet[RequestKey]) -> None:
    keys.delete()
