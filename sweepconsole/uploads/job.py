from django.utils import timezone

from sweepconsole.uploads.models import Upload
from sweeps.runner import jobs


def _has_work() -> bool:
    return (Upload.objects.waiting() | Upload.objects.expired(timezone.now())).exists()


jobs.add(jobs.Job("uploads", _has_work, "sweepconsole.uploads.working.work"))
