from django.urls import path

from attention.views import inbox, item, preferences

app_name = "attention"

urlpatterns = [
    path("attention/", inbox.inbox, name="inbox"),
    path("attention/preferences/", preferences.preferences, name="preferences"),
    path("attention/<int:pk>/", item.detail, name="item"),
    path("attention/<int:pk>/acknowledge/", item.acknowledge, name="acknowledge"),
    path("attention/<int:pk>/assign/", item.assign, name="assign"),
    path("attention/<int:pk>/hand-back/", item.hand_back, name="hand_back"),
    path("attention/<int:pk>/resolve/", item.resolve, name="resolve"),
    path("attention/<int:pk>/snooze/", item.snooze, name="snooze"),
    path("attention/<int:pk>/wake/", item.wake, name="wake"),
]
