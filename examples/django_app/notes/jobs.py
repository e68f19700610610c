from django.db import connection, transaction

from notes.models import Digest
from pgsched import JobExecution, scheduled


@scheduled("notes.write-digest", every="10s")
class WriteDigestJob:
    def run(self, execution: JobExecution) -> None:
        with transaction.atomic():
            Digest.objects.create(job=execution.job, as_of=execution.scheduled_at)
            execution.complete_sync(on=connection)  # commits with the digest, or not at all


@scheduled("notes.count-digests", every="1m")
class CountDigestsJob:
    async def run(self) -> int:
        return await Digest.objects.acount()
