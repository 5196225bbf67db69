HEALTHY = ("north", "south")  # The everyday buyers shop here.
FAILING, HANGING = "east", "west"  # At times, all of their calls do that.
SLUGS = (*HEALTHY, FAILING, HANGING)
