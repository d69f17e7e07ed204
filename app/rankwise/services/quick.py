"""Which work is quick enough to run on the event loop, where it costs less than waking a thread."""

from rankwise.serving.context import Context

# Past these, scoring could hold the event loop for more than a millisecond or two.
QUICK_ITEMS = 100_000
QUICK_PAGE = 100
QUICK_HISTORY = 5_000
QUICK_BOOSTS = 2
# The same for reading interactions: the users read together, and the rows of each.
QUICK_USERS = 16
QUICK_ROWS = 1_000


def is_small(context: Context, size: int) -> bool:
    """Whether `size` results from one scan of the items are quick work."""
    if size > QUICK_PAGE or len(context.items.rows) > QUICK_ITEMS or len(context.user_keys) != 1:
        return False
    return context.history_length(0) <= QUICK_HISTORY
