class Problem(Exception):
    """Something a person asked for cannot be done. The message names the cause and the fix.

    Commands and pages show it as it is, with no traceback.
    """
