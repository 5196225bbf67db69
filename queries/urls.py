from django.urls import path

from queries import views

app_name = "queries"

urlpatterns = [
    path("generations/", views.generation_list, name="generations"),
    path("generations/<int:pk>/", views.detail, name="generation"),
]
