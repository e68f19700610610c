"""Puts the dashboard on Django's admin site, whose login guards it."""

from typing import Any

from django.apps.registry import Apps
from django.contrib import admin
from django.db import models
from django.urls import path

from pgsched.django._dashboard import dashboard


class Dashboard(models.Model):  # type: ignore[misc]
    """The admin site lists only models. This one has no table."""

    class Meta:
        apps = Apps()  # so that migrations, dumpdata and permissions never meet it
        app_label = "pgsched"
        verbose_name_plural = "dashboard"


@admin.register(Dashboard)
class DashboardAdmin(admin.ModelAdmin):  # type: ignore[misc]
    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(dashboard, cacheable=True)  # it sets its own caching
        return [
            path("", view, {"page": ""}, name="pgsched_dashboard_changelist"),
            path("<path:page>", view),
        ]

    def has_module_permission(self, request: Any) -> bool:
        return bool(self.admin_site.has_permission(request))

    def get_model_perms(self, request: Any) -> dict[str, bool]:
        return {"view": True}
