"""Names of passes, for modules that cannot import the passes because the passes import them."""

ESCALATE = "attention.escalate_items"
LAPSE = "attention.lapse_acknowledgments"
PLAN_DIGESTS = "attention.plan_digests"
PLAN_REMINDERS = "attention.plan_reminders"
SEND = "deliveries.send_reminders"
