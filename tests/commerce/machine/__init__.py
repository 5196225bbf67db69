"""The two state machines of `test_state_machine`, and what they are checked against."""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("audit", "checkouts", "money", "shop"))
)
