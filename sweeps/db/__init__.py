"""Transactions, their scope, their errors, and SQL that the ORM cannot write. No models."""
