"""HTTP load on loopback, by wrk, for a fixed time."""

import subprocess
from dataclasses import dataclass
from tempfile import NamedTemporaryFile

# USER walks through a permutation of the users, so that no request repeats before all have been asked.
_SCRIPT = """
local step = %(first)d
local function fill(text)
  return text and text:gsub("USER", step * 7919 %% %(users)d):gsub("ITEM", math.random(%(items)d) - 1)
end
function request()
  step = step + 1
  return wrk.format(%(method)r, (fill(%(path)r)), nil, (fill(%(body)s)))
end
function done(total, latency)
  local errors = total.errors
  print(total.requests / total.duration * 1e6, latency:percentile(99) / 1e3, errors.status + errors.timeout)
end
"""


@dataclass(frozen=True)
class Rate:
    per_second: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.per_second:,.0f}/s, p99 {self.p99_ms:.1f} ms"


@dataclass(frozen=True)
class Target:
    port: int
    key: str
    users: int
    items: int

    def load(
        self, path: str, body: str | None = None, connections: int = 16, seconds: int = 5, first: int = 0
    ) -> Rate:
        method, text = ("POST", repr(body)) if body else ("GET", "nil")
        with NamedTemporaryFile("w", suffix=".lua") as script:
            script.write(
                _SCRIPT % (vars(self) | {"method": method, "path": path, "body": text, "first": first})
            )
            script.flush()
            headers = ["-H", f"Authorization: Bearer {self.key}", "-H", "Content-Type: application/json"]
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script.name, *headers]
            output = subprocess.check_output([*command, f"http://127.0.0.1:{self.port}"], text=True)
        per_second, p99, failures = map(float, output.splitlines()[-1].split())
        if failures:
            raise RuntimeError(f"{failures:.0f} requests to {path} failed")
        return Rate(per_second, p99)
