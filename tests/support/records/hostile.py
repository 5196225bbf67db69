"""Text that tries to be more than text, put into every field that takes it."""

import re
from html.parser import HTMLParser
from typing import Annotated, get_origin
from urllib.parse import urljoin, urlsplit

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import CharField, TextField, Value
from django.db.models.functions import Concat, Left
from django.urls import resolve
from pydantic import TypeAdapter, ValidationError

from commerce.models import Movement
from sweepconsole.transfer import IMPORTABLE
from sweepconsole.transfer.sheets.columns import _bare
from sweeps.formats.shapes import Shape
from sweeps.models import Event

TEXT = "=1+1;@everyone \"'><forged forged=1>{{7*7}}%s\x1b[2J\x9b\x07\u202e\u2028\r\nforged: line\n"
UNSTORABLE = "\0\ud800"
# Written apart from the product's own pattern, so that a gap in that one shows.
CONTROL = re.compile("[\0\x1b\x9b\x07\u202e\u2028\ud800]|\r(?!\n)")

APPS = ("sweeps", "sweepconsole", "commerce", "attention", "queries")
# These columns hold words of the code's own, or name another row.
NOT_FREE = {
    *("kind", "pass_name", "record_type", "record_id", "sweep", "service", "slug", "time_zone"),
    *("currency", "digest", "fingerprint", "password", "secret", "url", "target", "repeats"),
    *("passresult.name", "passtotal.name", "passsetting.name"),
}


def long(length):
    return TEXT.ljust(length, "W")


def filled(record):
    """The record, with long hostile text in each field that accepts it."""
    return _filled(IMPORTABLE[record["type"]].shape, record)


def _filled(shape, given):
    record = dict(given)
    for name, field in shape.model_fields.items():
        kind = _bare(field.annotation)
        inner = _bare(kind.__args__[0]) if get_origin(kind) is list else None
        if inner and issubclass(inner, Shape):
            record[name] = [_filled(inner, each) for each in given.get(name, ())]
        elif kind is str or get_origin(kind) is dict:
            takes = TypeAdapter(Annotated[(field.annotation, *field.metadata, None)])
            for value in (long(2000), long(200), {TEXT: long(2000)}):
                try:
                    record[name] = takes.validate_python(value)
                    break
                except ValidationError:
                    continue
    return record


def fill_tables():
    """Add it to every other column of text too, whichever form or service would have filled it."""
    for model in (User, *(m for app in APPS for m in apps.get_app_config(app).get_models())):
        free = {f.name: f.max_length or 300 for f in model._meta.concrete_fields if _is_free(f)}
        rows = model._base_manager.all()
        if model in (Event, Movement):  # They are append-only, so they get copies.
            texts = {name: long(most) for name, most in free.items()}
            copied = rows.filter(hold=None) if model is Movement else rows
            rows.bulk_create([model(**row | texts | {"id": None}) for row in copied.values()])
            continue
        for name, most in free.items():
            longer = Concat(name, Value(long(most)), output_field=TextField())
            rows.exclude(**{f"{name}__contains": "<forged"}).update(**{name: Left(longer, most)})


def _is_free(field):
    names = {field.name, f"{field.model._meta.model_name}.{field.name}"}
    return isinstance(field, CharField | TextField) and not (field.choices or names & NOT_FREE)


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.names, self.links, self.words = set(), [], ""
        self.html = response.text
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.names |= {tag, *given}
        self.links += [given["href"]] if tag == "a" and "href" in given else []

    def handle_data(self, data):
        self.words += "" if self.lasttag == "textarea" else data


def crawl(client, *starts):
    """These pages, and one of each other route that links lead to, by address."""
    pages, waiting, seen = {}, list(dict.fromkeys(starts)), set()
    while waiting:
        url = waiting.pop(0)
        parts = urlsplit(url)
        if parts.netloc:
            continue
        route = resolve(parts.path).view_name
        if url in starts or route not in seen:
            seen.add(route)
            response = client.get(url, follow=True)
            assert response.status_code == 200, url
            if response["Content-Type"].startswith("text/html"):
                pages[url] = Page(response)
                found = (urljoin(url, link).partition("#")[0] for link in pages[url].links)
                waiting += [link for link in found if link not in starts]
    return pages
