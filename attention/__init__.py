"""Attention items: things that people must act on, with their audiences and email reminders."""
