"""Commerce's types of record, for import and export."""

from commerce.records.carts import Carts
from commerce.records.grants import Grants
from commerce.records.orders import Orders
from commerce.records.requests import RequestKeys
from commerce.records.stock import Movements, StockItems, Vouchers

# In the order in which they must be loaded.
IMPORTABLE = (StockItems(), Vouchers(), Carts(), Orders(), Grants(), RequestKeys())
READ_ONLY = (Movements(),)
