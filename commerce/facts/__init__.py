"""What is true of a record, as expressions that rules, actions and pages share."""
