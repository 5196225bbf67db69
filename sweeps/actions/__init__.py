"""The changes that a person or token can make. Each commits together with its audit events."""
