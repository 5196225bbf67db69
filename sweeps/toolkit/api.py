"""For a domain's operations in the JSON API."""

from sweeps.api.bodies import LAX, Assignment, Body, NewName, NewRecord, Reply
from sweeps.api.errors import Rejected
from sweeps.api.gate import Request, has_hung_up
from sweeps.api.paging import Filter, Listing
from sweeps.api.routes import Json, Routes
