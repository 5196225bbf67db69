from django.urls import path

from sweeps.views import monitors, overview, stranded, sweeps, switcher, webhooks
from sweeps.views.audit import log
from sweeps.views.exceptions import brake, bulk, causes, exception, listing
from sweeps.views.records import buttons, record_pages, search

app_name = "sweeps"

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("exceptions/", listing.exception_list, name="exceptions"),
    path("exceptions/<int:pk>/", exception.detail, name="exception"),
    path("exceptions/<int:pk>/retry/", exception.retry, name="retry"),
    path("exceptions/<int:pk>/resolve/", exception.resolve, name="resolve"),
    path("exceptions/<int:pk>/drop-call/", exception.drop_call, name="drop_call"),
    path("exceptions/<int:pk>/snooze/", exception.snooze, name="snooze"),
    path("exceptions/<int:pk>/release/", brake.release, name="release"),
    path("exceptions/<int:pk>/keep-stopped/", brake.keep_stopped, name="keep_stopped"),
    path("exceptions/<int:pk>/held.csv", brake.export, name="export_held"),
    path("exceptions/<int:pk>/unsnooze/", exception.unsnooze, name="unsnooze"),
    path("exceptions/<int:pk>/assign/", exception.assign, name="assign"),
    path("exceptions/<int:pk>/note/", exception.note, name="note"),
    path("causes/", causes.cause_list, name="causes"),
    path("causes/<slug:fingerprint>/", causes.detail, name="cause"),
    path("causes/<slug:fingerprint>/acknowledge/", causes.acknowledge, name="acknowledge"),
    path("bulk/", bulk.action_list, name="bulk_list"),
    path("bulk/new/", bulk.freeze, name="freeze"),
    path("bulk/<int:pk>/", bulk.detail, name="bulk"),
    path("bulk/<int:pk>/start/", bulk.start, name="start_bulk"),
    path("bulk/<int:pk>/cancel/", bulk.cancel, name="cancel_bulk"),
    path("records/<str:label>/", record_pages.detail, name="record"),
    path("records/<str:label>/act/", buttons.act, name="act"),
    path("audit/", log.event_list, name="audit"),
    path("audit/export/", log.export, name="export"),
    path("runs/<int:pk>/", log.run_detail, name="run"),
    path("workspace/", switcher.switch, name="switch"),
    path("search/", search.search, name="search"),
    path("stranded/", stranded.stranded_list, name="stranded"),
    path("sweeps/", sweeps.sweep_list, name="sweeps"),
    path("sweeps/<str:name>/", sweeps.detail, name="sweep"),
    path("sweeps/<str:name>/preview/", sweeps.preview, name="preview"),
    path("sweeps/<str:name>/run/", sweeps.run_now, name="run_now"),
    path("sweeps/<str:name>/pause/", sweeps.pause, name="pause"),
    path("sweeps/<str:name>/resume/", sweeps.resume, name="resume"),
    path("webhooks/", webhooks.webhook_list, name="webhooks"),
    path("webhooks/<int:pk>/", webhooks.detail, name="webhook"),
    path("webhooks/<int:pk>/replay/", webhooks.replay, name="replay"),
    path("metrics", monitors.metrics, name="metrics"),
    path("healthz", monitors.process, name="healthz"),
    path("healthz/sweeps", monitors.sweeps, name="healthz_sweeps"),
]
