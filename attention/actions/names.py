"""The passes that actions refer to. They are named, because they import the actions."""

ESCALATE = "attention.escalate_items"
PLAN_DIGESTS = "attention.plan_digests"
PLAN_REMINDERS = "attention.plan_reminders"
SEND = "deliveries.send_reminders"
