"""Compose and send reminder email."""
