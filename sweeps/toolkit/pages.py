"""For a domain's pages, in the console and in Django admin."""

from sweeps.actions.record_actions import require_live
from sweeps.admin.workspaces import AdministeredAdmin, administered
from sweeps.declare import parts
from sweeps.declare.search import matching
from sweeps.edits import EditForm
from sweeps.status import why
from sweeps.status.health import State
from sweeps.status.stranded import MOST_COUNTED
from sweeps.status.why import ObstacleKind, Reading
from sweeps.views.kit.console import Console
from sweeps.views.kit.days import DaysFilter
from sweeps.views.kit.downloads import csv_download
from sweeps.views.kit.forms import SNOOZES, FilterForm, OwnerForm, SnoozeForm, id_field
from sweeps.views.kit.pages import click, form_page, list_page, page
from sweeps.views.kit.paging import newest_first
from sweeps.views.records import record_pages
from sweeps.views.records.buttons import with_buttons
from sweeps.views.records.explaining import Explanation, Outlook
