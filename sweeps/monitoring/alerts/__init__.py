"""Tell people of each cause that needs a person, as one incident that ends when the cause does.

An `Incident` says what is true of a cause. An `Alert` says what one destination has yet to hear of
it, so a destination that fails neither loses nor repeats another's messages.

incidents     the passes that open, update and end incidents
sending       the pass that sends alerts
destinations  add, test, remove and forget destinations
messages      what an alert says
channels      which service a URL names, and how to send to it
"""
