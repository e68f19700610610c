"""The name under which the site keeps its background readings."""

from pgsched.dashboard._background import Background

LargeInstants = Background
