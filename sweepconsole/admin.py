from django.apps import apps
from django.contrib import admin

from sweepconsole.setup.admin import MembershipAdmin, WorkspaceAdmin
from sweeps.models import Membership, Workspace

admin.site.site_header = admin.site.site_title = "Sweep Console"

# django-q2's pages would let staff run any callable, and rerun a task with only view permission.
# Schedules are edited through the sweeps app, which offers only an interval and a switch.
admin.site.unregister(
    [
        model
        for model in apps.get_app_config("django_q").get_models()
        if admin.site.is_registered(model)
    ]
)

admin.site.unregister([Membership, Workspace])
admin.site.register(Membership, MembershipAdmin)
admin.site.register(Workspace, WorkspaceAdmin)
