"""The stated limits on input. docs/api.md lists them."""

import orjson

MAX_ID_LENGTH = 256
# Ids that URL clients rewrite before sending, so that no path could reach them.
RESERVED_IDS = ("", ".", "..")
CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f]"

MAX_MAGNITUDE = 1e12
MAX_CLOCK_SKEW_SECONDS = 300

MAX_BATCH = 10_000
MAX_JSON_BYTES = 32 * 2**20
MAX_JSON_VALUES = 4_000_000
MAX_JSON_NODES = 1_000_000
MAX_FILE_BYTES = 8 * 2**30
MAX_REPORTED_ROWS = 100

MAX_DATASETS = 10_000
MAX_GROUP = 100
MAX_GROUP_CELLS = 100_000
MAX_TAGS = 100
MAX_EVENT_TYPES = 100
MAX_RETAIN_DAYS = 36_500
MAX_FIT_EVERY_HOURS = 365 * 24
MAX_TITLE_LENGTH = 1000
MAX_METADATA_BYTES = 16 * 2**10
MAX_METADATA_DEPTH = 32
MAX_EMBEDDING_LENGTH = 4096

MAX_CONDITION_LENGTH = 4000
MAX_CONDITION_DEPTH = 32
MAX_BOOSTS = 8
MAX_QUOTAS = 8
MAX_FIELDS_RETURNED = 100
MAX_DIVERSE_PAGE = 1000
MAX_PAGE_ROWS = 10

MAX_SCENARIOS = 100
MAX_SCENARIO_BYTES = 256 * 2**10
MAX_VARIANTS = 10
MAX_SAVED_PAGE = 1000

MAX_TOKEN_SECONDS = 24 * 3600
MAX_TOKEN_BYTES = 2**20
MAX_TOKEN_RATINGS = 100
MAX_TOKEN_PAGE = 1000

MAX_RANK = 1024
MAX_MATRIX_SIDE = 1000


METADATA_RULE = (
    f"metadata may be up to {MAX_METADATA_BYTES:,} bytes of JSON, {MAX_METADATA_DEPTH} levels deep"
)


def metadata_fits(metadata: object) -> bool:
    """Whether an item's metadata is within the limits."""
    return _within(metadata, MAX_METADATA_DEPTH) and len(orjson.dumps(metadata)) <= MAX_METADATA_BYTES


def _within(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_within(child, levels - 1) for child in children)
