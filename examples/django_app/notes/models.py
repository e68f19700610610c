from django.db import models


class Digest(models.Model):
    job = models.TextField()
    as_of = models.DateTimeField()
