from django.urls import URLPattern, URLResolver, include, path

from sweepconsole.setup.views import (
    connections,
    destinations,
    endpoints,
    installation,
    joining,
    members,
    tokens,
    workspace,
)

app_name = "setup"

_endpoint: list[URLPattern] = [
    path("", endpoints.detail, name="endpoint"),
    path("test/", endpoints.test, name="test_endpoint"),
    path("turn-on/", endpoints.set_enabled, {"enabled": True}, name="turn_on"),
    path("turn-off/", endpoints.set_enabled, {"enabled": False}, name="turn_off"),
    path("secret/", endpoints.show_secret, name="show_secret"),
    path("new-secret/", endpoints.replace_secret, name="replace_secret"),
    path("delete/", endpoints.delete, name="delete_endpoint"),
]
_connection: list[URLPattern] = [
    path("", connections.detail, name="connection"),
    path("test/", connections.test, name="test_connection"),
    path("remove/", connections.remove, name="remove_connection"),
    path("erase/", connections.erase, name="erase_connection"),
    path("take-over/", connections.take_over, name="take_over"),
]
_stripe = {"service": "accounting", "kind": "stripe"}
_workspace: list[URLPattern | URLResolver] = [
    path("", workspace.general, name="workspace"),
    path("go-live/", workspace.go_live, name="go_live"),
    path("observe/", workspace.observe, name="observe"),
    path("reminders/on/", workspace.switch_reminders, {"enabled": True}, name="reminders_on"),
    path("reminders/off/", workspace.switch_reminders, {"enabled": False}, name="reminders_off"),
    path("members/", members.member_list, name="members"),
    path("members/<int:pk>/role/", members.set_role, name="set_role"),
    path("members/<int:pk>/remove/", members.remove, name="remove_member"),
    path("second-factor/on/", members.require_factor, {"required": True}, name="factor_on"),
    path("second-factor/off/", members.require_factor, {"required": False}, name="factor_off"),
    path("invitations/<int:pk>/withdraw/", members.withdraw, name="withdraw"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke"),
    path("connections/", connections.connection_list, name="connections"),
    path("connections/new/stripe/", connections.add, _stripe, name="connect_stripe"),
    path("connections/new/<slug:service>/", connections.add, name="connect"),
    path("connections/<int:pk>/", include(_connection)),
    path("endpoints/", endpoints.endpoint_list, name="endpoints"),
    path("endpoints/<int:pk>/", include(_endpoint)),
    path("alerts/", destinations.destination_list, name="destinations"),
    path("alerts/<int:pk>/test/", destinations.test, name="test_destination"),
    path("alerts/<int:pk>/remove/", destinations.remove, name="remove_destination"),
]
urlpatterns = [
    path("accounts/join/<slug:secret>/", joining.join, name="join"),
    path("settings/", installation.index, name="index"),
    path("settings/services/<slug:name>/test/", installation.test_service, name="test_service"),
    path("settings/workspaces/<slug:slug>/", include(_workspace)),
]
