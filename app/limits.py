"""The stated limits on input. docs/api.md lists them."""

MAX_ID_LENGTH = 256
# Ids that URL clients rewrite before sending, so that no path could reach them.
RESERVED_IDS = ("", ".", "..")
CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f]"

MAX_MAGNITUDE = 1e12
MAX_CLOCK_SKEW_SECONDS = 300

MAX_BATCH = 10_000
MAX_JSON_BYTES = 32 * 2**20
MAX_FILE_BYTES = 8 * 2**30
MAX_REPORTED_ROWS = 100

MAX_GROUP = 100
MAX_GROUP_CELLS = 100_000
MAX_TAGS = 100
MAX_TITLE_LENGTH = 1000
MAX_METADATA_BYTES = 16 * 2**10
MAX_METADATA_DEPTH = 32

MAX_RANK = 1024
MAX_MATRIX_SIDE = 1000
