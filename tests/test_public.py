"""docs/public.md, and the lists that it links to, name all that the product offers and no more."""

import ast
import inspect
import os
import re
import runpy
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from textwrap import dedent

import pytest
from django.core.management import BaseCommand, get_commands, load_command_class
from django.urls import is_valid_path
from django.utils import timezone

import sweeps
import sweeps.testing
from commerce.services.checks import INTERFACES
from sweepconsole.api import api
from sweeps.declare.passes import Options, all_passes
from sweeps.journal import outbox

pytestmark = pytest.mark.sqlite

PACKAGES = ("sweepconsole", "sweeps", "commerce", "attention", "queries")


def page(name):
    return Path(f"docs/{name}.md").read_text()


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def table(name, heading):
    """The rows of every table whose header has this cell. Each cell is the names quoted in it."""
    bodies = re.findall(rf"\| {heading} \|.*\n\|-.*\n((?:\|.*\n)+)", page(name))
    assert bodies, f"{name}.md has no table with the heading {heading}"
    lines = "".join(bodies).splitlines()
    return [[quoted(cell) for cell in line.split("|")[1:-1]] for line in lines]


def column(name, heading, index):
    return {each for row in table(name, heading) for each in row[index]}


def in_the_source(pattern):
    files = (file for package in PACKAGES for file in Path(package).rglob("*.py"))
    return {found for file in files for found in re.findall(pattern, file.read_text())}


def flags(command):
    parser = command.create_parser("manage.py", "command")
    return {flag for action in parser._actions for flag in action.option_strings}


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def test_the_commands_and_flags_are_those_listed():
    offered = {
        name: flags(load_command_class(app, name)) - flags(BaseCommand())
        for name, app in get_commands().items()
        if app.partition(".")[0] in PACKAGES and name != "migrate"  # Its flags are Django's.
    }
    assert offered == {name: set(its) for [name], its in table("public", "Flags")}
    assert set(re.findall(r"--[a-z-]*[a-z]", page("commands"))) == {"--version"}.union(
        *offered.values()
    )


def test_the_operations_of_the_api_are_those_listed():
    paths = api.get_openapi_schema(path_prefix="")["paths"]
    listed = {("get", path) for path in column("api", "`GET`", 0)}
    listed |= {("post", path) for path in column("api", "`POST` to", 0)}
    assert {(method, path) for path, methods in paths.items() for method in methods} == listed


def test_the_other_listed_routes_exist():
    def exists(route):
        match = is_valid_path(re.sub(r"{\w+}", "1", route.partition("?")[0]))
        return match and match.url_name  # The API's answer to unknown addresses has no name.

    assert [route for route in column("public", "Routes", 1) if not exists(route)] == []


def test_the_environment_variables_are_those_listed(monkeypatch, tmp_path):
    read = in_the_source(r"(?:environ\.get\(|environ\[|getenv\()\"(\w+)\"")

    class Watched(dict):
        def get(self, name, default=None):
            read.add(name)
            return super().get(name, default)

    given = {"SWEEPCONSOLE_HOME": str(tmp_path), "SECRET_KEY": "x", "SUPPLIER_URL": "http://x"}
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", Watched(given))
        runpy.run_path("sweepconsole/settings.py")

    read.remove("SWEEPCONSOLE_DEMO")  # `up --demo` sets it for its own processes.
    read.add("GUNICORN_CMD_ARGS")  # gunicorn reads it.
    assert read == column("public", "Environment variables", 1)


def test_the_django_settings_are_those_listed():
    read = in_the_source(r"(?:\"|settings\.)(SWEEPS_[A-Z_]+)")
    read.remove("SWEEPS_PARENT_PID")  # No setting: a supervisor tells its children.
    read.remove("SWEEPS_WEBHOOK_ALLOWED_NETWORKS")  # A host project has no page to add an endpoint.
    assert read == set(re.findall(r"SWEEPS_[A-Z_]+", page("public")))


def test_the_python_names_and_their_arguments_are_those_listed():
    modules = (sweeps, sweeps.testing)
    offered = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    offered |= {f"sweeps.Sweep.{name}" for name in vars(sweeps.Sweep) if name[0] != "_"}
    offered |= {"sweeps.urls", "sweeps.tenancy.middleware.workspace_scope"}
    assert offered == column("public", "Arguments", 0)
    for names, arguments, _ in table("public", "Arguments"):
        for found in map(resolve_name, names):
            assert not arguments or parameters(found) == arguments
    assert set(Options.__annotations__) == column("passes", "Option", 0)


def test_the_listed_attributes_exist(lab):
    samples = {
        "sweeps.Sweep": lab,
        "sweeps.Context": sweeps.Context(timezone.now()),
        "sweeps.Call": sweeps.Call("step"),
        "sweeps.testing.run_pass": sweeps.testing.run_pass("checkout.expire_grants"),
    }
    listed = {names[0]: its for names, _, its in table("public", "Arguments") if its}
    assert listed.keys() == samples.keys()
    for name, attributes in listed.items():
        assert len(attrgetter(*attributes)(samples[name])) == len(attributes)


def test_the_methods_of_a_services_class_are_those_listed():
    def methods(interface):
        for name, method in vars(interface).items():
            if name[0] != "_":
                yield f"{name}({', '.join(parameters(method))})"

    listed = [its for _, its in table("services", "Methods, in the order of its routes above")]
    assert [list(methods(interface)) for interface in INTERFACES.values()] == listed


def test_the_passes_phases_and_events_are_those_listed():
    listed = column("sweeps", "Pass", 0) | column("sweeps", "Phase", 1)
    known = {name for pass_ in all_passes() for name in (pass_.name, pass_.phase) if name}
    assert listed == known
    assert column("webhooks", "Events", 1) == outbox.offered


def names_used(source):
    """What the code imports, and the dotted paths that it quotes."""
    for node in ast.walk(ast.parse(dedent(source))):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=module, names=names):
                yield from (f"{module}.{each.name}" for each in names)
            case ast.Constant(value=str(text)) if re.fullmatch(r"\w+(\.\w+)+", text):
                yield text


def test_the_examples_use_only_public_names():
    text = "".join(each.read_text() for each in [Path("README.md"), *Path("docs").glob("*.md")])
    examples = re.findall(r"```python\n(.*?)```", text, re.S)
    used = {name for each in examples for name in names_used(each)}
    ours = {name for name in used if name.partition(".")[0] in PACKAGES}
    assert "sweeps.Due" in ours
    assert ours - column("public", "Arguments", 0) == set()
