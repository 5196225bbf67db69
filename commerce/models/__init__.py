from commerce.models.carts import Cart, CartItem
from commerce.models.grants import Grant
from commerce.models.holds import Hold, Movement
from commerce.models.orders import Order, OrderLine, Payment
from commerce.models.stock import Stock, Voucher

__all__ = [
    "Cart",
    "CartItem",
    "Grant",
    "Hold",
    "Movement",
    "Order",
    "OrderLine",
    "Payment",
    "Stock",
    "Voucher",
]
