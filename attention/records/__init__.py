"""Attention's types of record, for import and export."""

from attention.records.items import Items, PastItems
from attention.records.setup import Kinds, Policies, Responsibilities

# In the order in which they must be loaded.
IMPORTABLE = (Responsibilities(), Kinds(), Policies(), PastItems(), Items())
