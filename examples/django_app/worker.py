"""Jobs that use Django's ORM. From this folder:

python -m django migrate --settings settings
pgsched worker worker.py --migrate
"""

from pgsched import Scheduler
from pgsched.django import database_url, fresh_connections, setup

setup("settings")

scheduler = Scheduler(database_url(), around_run=fresh_connections)
scheduler.discover("notes.jobs")
