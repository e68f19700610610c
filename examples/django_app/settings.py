"""The database is named by libpq's variables: PGHOST, PGPORT, PGUSER, PGPASSWORD, PGDATABASE."""

import os

INSTALLED_APPS = ["notes"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": os.environ["PGDATABASE"],
        **{name: os.environ.get(f"PG{name}", "") for name in ("HOST", "PORT", "USER", "PASSWORD")},
        "CONN_MAX_AGE": None,
        "OPTIONS": {"application_name": "notes"},
    }
}
