"""The filter form of the order list and the cart list."""

from django import forms
from django.db.models import Q

from commerce.models import CartItem, OrderLine, Stock
from sweeps.toolkit.db import among, equal_to
from sweeps.toolkit.pages import DaysFilter


class SalesFilter(DaysFilter):
    sku = forms.CharField(required=False, max_length=200, label="SKU")

    def condition(self, lines: type[OrderLine | CartItem], owner: str) -> Q:
        """Matches the orders or carts created on the chosen days that have exactly this SKU."""
        found = self.date_range("created_at")
        if sku := self.chosen().get("sku"):
            stock = self.console.focus.visible(Stock.objects.filter(equal_to("sku", sku)))
            with_sku = lines.objects.filter(among("stock", stock.values_list("pk", flat=True)))
            found &= Q(pk__in=with_sku.exclude(quantity=0).values(owner))
        return found
