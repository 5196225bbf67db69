from commerce.models.adjustments import Adjustment, Correction, DebtChange
from commerce.models.bills import Bill
from commerce.models.carts import Cart, CartItem
from commerce.models.grants import Grant
from commerce.models.holds import Hold, Movement
from commerce.models.notices import Notice, NoticeCursor
from commerce.models.orders import Order, OrderLine
from commerce.models.payments import Payment
from commerce.models.reconciliations import Difference, Finding, Reconciliation
from commerce.models.requests import RequestKey
from commerce.models.stock import Stock, Voucher
