"""What is true of items and people. Rules, actions and pages read the same answers here."""
