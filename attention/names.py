"""The passes that other modules refer to, by name, because the passes import those modules."""

ESCALATE = "attention.escalate_items"
PLAN_DIGESTS = "attention.plan_digests"
PLAN_REMINDERS = "attention.plan_reminders"
SEND = "deliveries.send_reminders"
