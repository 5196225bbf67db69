from attention.models.items import Audience, Item, Key, Snooze
from attention.models.kinds import Kind, Policy
from attention.models.people import Holder, Preference, Responsibility
from attention.models.reminders import Mailbox, Reminder
