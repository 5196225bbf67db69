"""The filter of the lists of orders and of carts."""

from django import forms
from django.db.models import Q

from commerce.models import CartItem, OrderLine, Stock
from sweeps.toolkit.db import among, equal_to
from sweeps.toolkit.pages import DaysFilter


class SalesFilter(DaysFilter):
    sku = forms.CharField(required=False, max_length=200, label="SKU")

    def condition(self, lines: type[OrderLine | CartItem], owner: str) -> Q:
        """Matches the owners of these lines that have the whole SKU, and began on the days."""
        found = self.on_the_days("created_at")
        if sku := self.chosen().get("sku"):
            stock = self.console.focus.visible(Stock.objects.filter(equal_to("sku", sku)))
            having = lines.objects.filter(among("stock", stock.values_list("pk", flat=True)))
            found &= Q(pk__in=having.exclude(quantity=0).values(owner))
        return found
